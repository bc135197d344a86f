"""Looks after this copy of bdk: its updates and its packs."""
