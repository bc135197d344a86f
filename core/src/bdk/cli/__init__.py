"""The command shell. Pack authors start at `bdk.cli.command`."""
