"""The HTTP form of `bdk.target.Target`. Only a server imports this."""
