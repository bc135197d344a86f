"""Each session's own folder, and the built-in tools that work in it."""

from bdk_runtime.workspace.settings import Sandbox

__all__ = ["Sandbox"]
