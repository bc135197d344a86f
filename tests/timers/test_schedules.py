import asyncio
import time

import pytest

from bdk.store import StaleWriteError
from bdk.testing import write_project
from bdk_runtime.loading.loader import load_project
from bdk_runtime.timers.handlers import HandlerError
from bdk_runtime.timers.schedules import catch_up
from tests.channels.support import agent

HOUR = 3600
START = time.time() // HOUR * HOUR + 60
HOURLY = {"bot/schedules/tick.md": "---\ncron: 0 * * * *\ngrace: 10m\n---\nTick."}
HANDLER = "from bdk.timers import schedule\n"


async def tick(host, at):
    await catch_up(host, host.project.values("schedules")["tick"], START + at)
    return len((await host.target().sessions()).sessions)


async def test_each_time_fires_once_across_restarts_and_missed_ones_within_the_grace(tmp_path):
    async with agent(tmp_path, HOURLY) as host:
        assert [await tick(host, at) for at in (0, 100, HOUR - 60, HOUR - 59)] == [0, 0, 1, 1]
    async with agent(tmp_path, HOURLY) as host:
        assert await tick(host, HOUR) == 1
        assert await tick(host, 5 * HOUR) == 2, "four were missed, and the last is within the grace"
        assert await tick(host, 9 * HOUR + 1200) == 2, "past the grace"
        assert await tick(host, 2 * HOUR) == 2, "the clock was set back"
        session = (await host.target().sessions()).sessions[0]
        assert (session.mode, session.channel, session.title) == ("task", "schedule", "tick")
    async with agent(tmp_path, {"bot/schedules/tick.md": "---\ncron: '* * * * *'\n---\nTick."}) as host:
        assert await tick(host, 20 * HOUR) == 2, "a changed schedule starts afresh"


async def test_two_that_race_fire_once(tmp_path):
    async with agent(tmp_path, HOURLY) as host:
        await tick(host, 0)
        outcomes = await asyncio.gather(tick(host, HOUR), tick(host, HOUR), return_exceptions=True)
        assert all(isinstance(outcome, int | StaleWriteError) for outcome in outcomes)
        assert await tick(host, HOUR) == 1


async def test_a_failed_handler_is_not_run_again(tmp_path):
    code = HANDLER + "@schedule('@hourly')\ndef tick(ctx):\n    raise KeyError('boom')"
    async with agent(tmp_path, {"bot/schedules/tick.py": code}) as host:
        await tick(host, 0)
        with pytest.raises(HandlerError, match="boom"):
            await tick(host, HOUR)
        assert await tick(host, HOUR) == 0


def load(folder, name, text):
    return load_project(write_project(folder, {"bot/instructions.md": "Help.", f"bot/{name}": text}))


def test_a_file_as_people_save_it(tmp_path):
    text = "\ufeff\r\n---\r\nCron: */5 * * * mon-FRI\r\nzone: europe/paris\r\n---\r\n\r\nTick.\r\n"
    project = load(tmp_path, "schedules/ops/Tick.MD", text)
    assert project.diagnostics == []
    assert project.values("schedules")["ops/Tick"].action == "Tick."


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("schedules/a.md", "Tick.", "has no time"),
        ("schedules/a.md", "---\ncron: '@daily'\n---\n", "has no prompt"),
        ("schedules/a.md", "---\ncron: 0 25 * * *\n---\nx", "Bad hour"),
        ("schedules/a.md", "---\ncron: '@daily'\ntimezone: UTC\n---\nx", "Did you mean zone?"),
        ("schedules/a.md", "---\ncron: '@daily'\ngrace: 9w\n---\nx", "grace must be"),
        ("schedules/a.md", "---\ncron: '@daily'\nchannel: s\nto: #ops\n---\nx", "in quotes"),
        ("schedules/a.md", "---\ncron: '@daily'\nchannel: s\nto: ops\n---\nx", "no channel 's'"),
        ("schedules/a.md", "---\ncron: '@daily'\nchannel: s\nto: +15550100\n---\nx", "in quotes"),
        ("schedules/a b.md", "---\ncron: '@daily'\n---\nx", "cannot be a schedule's name"),
        ("schedules/a.py", "def f(ctx): ...", "no marked functions"),
        ("schedules/a.py", HANDLER + "@schedule\ndef f(ctx): ...", "needs a cron expression"),
        ("schedules/a.py", HANDLER + "@schedule('@daily')\ndef f(): ...", "def f(ctx)"),
        ("reminders/a.py", "from bdk.timers import reminder\n@reminder\ndef f(ctx): ...", "def f(reminder, ctx)"),
    ],
)
def test_mistakes_are_diagnostics(tmp_path, name, text, message):
    [error] = load(tmp_path, name, text).errors
    assert message in str(error)
    assert error.file == f"bot/{name}"
