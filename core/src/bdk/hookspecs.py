# mypy: disable-error-code="empty-body"
"""The hooks that a pack can implement. Each returns declarations and imports nothing heavy."""

from collections.abc import Iterable

import pluggy

from bdk import plugin

hookspec = pluggy.HookspecMarker("bdk")


@hookspec
def bdk_commands() -> Iterable[plugin.CommandSpec]:
    """Commands of the `bdk` shell."""


@hookspec
def bdk_groups() -> Iterable[plugin.GroupSpec]:
    """Summaries of groups of commands."""


@hookspec
def bdk_options() -> Iterable[plugin.OptionsSpec]:
    """Flags on another pack's command."""


@hookspec
def bdk_targets() -> Iterable[plugin.TargetSpec]:
    """Ways for a command to reach an agent."""


@hookspec
def bdk_channels() -> Iterable[plugin.ChannelSpec]:
    """Kinds of channel."""


@hookspec
def bdk_routers() -> Iterable[plugin.RouterSpec]:
    """FastAPI routers, per agent or per server."""


@hookspec
def bdk_models() -> Iterable[plugin.ModelSpec]:
    """Model providers and engines, by prefix."""


@hookspec
def bdk_services() -> Iterable[plugin.ServiceSpec]:
    """Background work in a server."""


@hookspec
def bdk_checks() -> Iterable[plugin.CheckSpec]:
    """Findings about a loaded project."""


@hookspec
def bdk_slots() -> Iterable[plugin.SlotSpec]:
    """Project folders, and what loads them."""


@hookspec
def bdk_backends() -> Iterable[plugin.BackendSpec]:
    """Stores and turn dispatchers."""


@hookspec
def bdk_templates() -> Iterable[plugin.TemplateSpec]:
    """Templates for `bdk init`."""


@hookspec
def bdk_settings() -> Iterable[plugin.Setting]:
    """The environment variables that a pack reads, for `bdk doctor`."""


@hookspec
def bdk_accounts() -> Iterable[plugin.AccountSpec]:
    """What finds the user's credential for a control plane."""


@hookspec
def bdk_seams() -> Iterable[plugin.SeamSpec]:
    """What a pack provides to another that does not depend on it."""
