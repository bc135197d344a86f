"""A process of its own for an agent that has its own environment, behind the server that admits its callers."""
