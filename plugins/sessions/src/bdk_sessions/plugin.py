from bdk.plugin import CommandSpec, RouterSpec, hookimpl

_COMMANDS = [
    ("run", "Send messages to an agent, and print what it did.", "run:Run"),
    ("chat", "Talk to a running agent.", "chat:Chat"),
    ("resume", "Replay a session, and go on with it.", "chat:Resume"),
    ("approve", "Allow or refuse a tool call that waits for a person.", "approve:Approve"),
    ("call", "Call a tool without the model.", "direct:CallTool"),
    ("skill", "Read a skill without the model.", "direct:ReadSkill"),
    ("sessions", "List sessions.", "sessions:ListSessions"),
    ("sessions delete", "Delete sessions, with all that is kept for them.", "sessions:DeleteSessions"),
    ("sessions prune", "Delete the sessions that have been idle for some time.", "sessions:PruneSessions"),
    ("session", "Show what happened in a session, or send a message without waiting.", "session:ShowSession"),
    ("cost", "Report tokens and estimated cost.", "cost:ReportCost"),
    ("logs", "Follow a running agent's logs.", "logs:FollowLogs"),
    ("trajectory", "Summarise a saved stream of events.", "trajectory:ShowTrajectory"),
]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(name, summary, f"bdk_sessions.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [
        RouterSpec("sessions", "bdk_sessions.routes.sessions:router"),
        RouterSpec("discovery", "bdk_sessions.routes.discovery:router"),
    ]
