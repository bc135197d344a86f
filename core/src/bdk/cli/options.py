"""Options that several commands or targets share. List the ones that you need in your `options`."""

from cleo.helpers import option
from cleo.io.inputs.option import Option


def value_option(name: str, description: str, *, default: str | None = None, multiple: bool = False) -> Option:
    """`--name VALUE`. With `multiple` it may be repeated, and its value is a list."""
    return option(name, None, description, flag=False, multiple=multiple, default=default)


def flag_option(name: str, description: str) -> Option:
    """`--name`, which is true or false."""
    return option(name, None, description)


DIR = value_option("dir", "The project's folder.", default=".")
SLUG = value_option("slug", "The agent to use, where there are several.")
STATE_ROOT = value_option("state-root", "Keep sessions and other state here, not in the project's .bdk folder.")

LIMIT = value_option("limit", "List at most this many.")
ALL = flag_option("all", "List everything.")
LISTING = [LIMIT, ALL]
"""For commands that use `Command.limit` and `Command.listed`."""

YES = option("yes", "y", "Do not ask for confirmation.")
"""For commands that use `Command.require_confirmation`."""

JSON = flag_option("json", "Print the result as JSON.")
TEXT = flag_option("text", "Print the result as text.")

OUTPUT = value_option("output", "Print the result or the error in an envelope: json or yaml. text has none.")
DESCRIBE = flag_option("describe", "Describe the output, and run nothing.")
DRY_RUN = flag_option("dry-run", "Say what would change, and change nothing.")
QUIET = flag_option("quiet", "Hide progress. Results, warnings and errors still show.")
VERBOSE = flag_option("verbose", "Show debug logs and tracebacks.")
NO_COLOR = flag_option("no-color", "Use no colour.")
NON_INTERACTIVE = flag_option("non-interactive", "Never ask a question.")
LOG_FORMAT = value_option("log-format", "The format of stderr: text or jsonl.")
HELP = option("help", "h", "Show this help.")

GLOBAL = [JSON, OUTPUT, DESCRIBE, DRY_RUN, QUIET, VERBOSE, NO_COLOR, NON_INTERACTIVE, LOG_FORMAT, HELP]
"""Every command has these, except where it declares an option of the same name."""
