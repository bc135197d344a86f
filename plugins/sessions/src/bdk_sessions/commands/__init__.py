"""Each command is written once, against `bdk.target.Target`."""
