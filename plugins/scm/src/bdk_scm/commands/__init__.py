"""The bases of each forge's `events`, `forward` and `replay`."""
