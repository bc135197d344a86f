"""For tests of agents and packs: a scripted model, and ways to run `bdk`.

model = ScriptedModel([call("get_weather", city="Oslo"), "It is cold."])
with model.serve() as server:
    done = run("run", "--message", "Weather?", cwd=project, env=server.env)
assert done.json["trajectory"]["finalText"] == "It is cold."
"""

from bdk.testing.chat_server import ModelServer
from bdk.testing.model import Gate, Reply, ScriptedModel, call
from bdk.testing.processes import Finished, Served, run, serve, write_project

__all__ = [
    "Finished",
    "Gate",
    "ModelServer",
    "Reply",
    "ScriptedModel",
    "Served",
    "call",
    "run",
    "serve",
    "write_project",
]
