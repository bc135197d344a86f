"""What this pack adds to `bdk serve`, on a laptop and in a deployment."""
