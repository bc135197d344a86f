"""Model providers over HTTP, and their prices."""
