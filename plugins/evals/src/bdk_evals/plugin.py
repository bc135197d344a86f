from bdk.plugin import CheckSpec, CommandSpec, RouterSpec, ServiceSpec, hookimpl

_COMMANDS = [
    ("eval", "List or run an agent's evals.", "run:RunEvals"),
    ("eval status", "Show a server's batches of evals, or one of them.", "batches:ShowBatch"),
    ("eval cancel", "Cancel a server's batch of evals.", "batches:CancelBatch"),
    ("eval add", "Turn a session into a case.", "add:AddCase"),
]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(name, summary, f"bdk_evals.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [RouterSpec("evals", "bdk_evals.routes:router")]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [ServiceSpec("evals", "bdk_evals.batches:Batches")]


@hookimpl
def bdk_checks() -> list[CheckSpec]:
    return [CheckSpec("evals", "bdk_evals.suite:check")]
