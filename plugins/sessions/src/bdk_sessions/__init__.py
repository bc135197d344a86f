"""The commands and routes that talk to an agent."""
