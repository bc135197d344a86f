"""The server's knowledge of secrets."""

from bdk.redaction import Redactor

redactor = Redactor()
"""One for the process, as the environment and the loggers are."""
