"""The options that this pack adds to `bdk serve`."""

from bdk.cli.options import value_option

OPTIONS = [
    value_option("store", "Keep state at this postgresql:// URL. BDK_STORE keeps it out of the process list."),
    value_option("temporal", "Run as one of several replicas, with Temporal at HOST:PORT. Or set BDK_TEMPORAL."),
]
