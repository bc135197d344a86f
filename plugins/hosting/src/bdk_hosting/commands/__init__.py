"""The commands. Those under `bdk hosting` work on the state folder; the rest call the control plane."""
