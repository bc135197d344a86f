"""The inbox and the outbox that every channel shares."""

INBOX = "inbox"
