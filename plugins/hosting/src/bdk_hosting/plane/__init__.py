"""The control plane: its records, routes and supervisors."""
