"""Apart from the target itself, so that a command can list them without importing the runtime."""

from bdk.cli.options import DIR, SLUG, STATE_ROOT

OPTIONS = [DIR, SLUG, STATE_ROOT]
