"""What a pack's entry module imports: the hook marker and the declarations that hooks return.

Every `load` is an import string, `"module:name"`, resolved only when the thing is used.
"""

from typing import Literal, NamedTuple

import pluggy

from bdk.settings import Setting as Setting

hookimpl = pluggy.HookimplMarker("bdk")

Scope = Literal["agent", "server", "control-plane"]


class CommandSpec(NamedTuple):
    """`load` is a `bdk.cli.command.Command` subclass. `name` has up to three words."""

    name: str
    summary: str
    load: str


class GroupSpec(NamedTuple):
    """What `bdk --help` says of a word that only starts commands' names."""

    name: str
    summary: str


class OptionsSpec(NamedTuple):
    """`load` is a list of cleo options to add to `command`."""

    name: str
    command: str
    load: str


class TargetSpec(NamedTuple):
    """`load` takes the command's option values and returns an async context manager of a `bdk.target.Target`.

    `options` is a list of cleo options. The target is chosen when the option named `flag` is given.
    """

    name: str
    load: str
    options: str
    flag: str | None = None


class ChannelSpec(NamedTuple):
    """`load` is the channel class that authors instantiate in `bot/channels/`."""

    name: str
    load: str


class RouterSpec(NamedTuple):
    """`load` takes a `bdk.serving.Mount`, or a `Server` for that scope, and returns an `APIRouter` or `None`.

    A `public` router skips the server's authentication. With `part`, only agents that have such parts get it.
    With the scope `control-plane`, `bdk hosting serve` mounts it, and `load` takes a `bdk.accounts.ControlPlane`.
    """

    name: str
    load: str
    scope: Scope = "agent"
    public: bool = False
    part: str | None = None


class ModelSpec(NamedTuple):
    """`name` is the prefix. `load` takes the whole `prefix/model` name and returns a `bdk.models.Model`.

    `default` is the model to use when an agent names none and the variable `key` is set. With no `key`, it is the
    last resort of local commands. `endpoint` takes the whole name and an environment, and returns the URL that the
    model is reached at.
    """

    name: str
    load: str
    key: str | None = None
    default: str | None = None
    endpoint: str | None = None


class ServiceSpec(NamedTuple):
    """`load` takes a `bdk.serving.Mount`, or a `Server` for that scope, and returns a `Service` or `None`.

    A `leased` service runs only in the one server that holds the agent's state. `part` is as for routers.
    """

    name: str
    load: str
    scope: Scope = "agent"
    leased: bool = False
    part: str | None = None


class CheckSpec(NamedTuple):
    """`load` takes a `bdk.project.Project` and yields `Diagnostic`s."""

    name: str
    load: str


class SlotSpec(NamedTuple):
    """`name` is a folder under `bot/`. If it exists, `load` is called with its path and a `ProjectBuilder`."""

    name: str
    load: str


class BackendSpec(NamedTuple):
    """`load` returns an async context manager of the back end.

    A store's `name` is a URL scheme. It takes the URL and the server's option values, among which `agent` is the
    agent's slug. A dispatcher's `name` is the option of `serve` that chooses it. It takes that value and the host.
    """

    name: str
    role: Literal["store", "dispatcher"]
    load: str


class TemplateSpec(NamedTuple):
    """`load` is the `bdk_projects.template.Template` that `bdk init --template NAME` writes."""

    name: str
    summary: str
    load: str


class AccountSpec(NamedTuple):
    """`load` takes a command's option values and returns a `bdk.accounts.Account` or `None`.

    `offer` is awaited with a running `Command`, to ask a user who has no credential whether to sign in.
    """

    name: str
    load: str
    offer: str


class SeamSpec(NamedTuple):
    """Fills a place that another pack left open. That pack chooses the `name`, and says what `load` must be."""

    name: str
    load: str
