"""Backing up state, and moving it to PostgreSQL. Needs .ci/peers/cluster.sh."""

from harness import bench
from timing import case
from wide_cases.playground import long_session, many_sessions

from tests.cluster.peers import Postgres


@case("sessions, and events in one more", 10_000, 100_000)
async def with_state(timer, count):
    with bench() as (work, env), Postgres.running() as postgres:
        await many_sessions(work / "agent", count)
        await long_session(work / "agent", count)
        timer.command("state backup", work / "agent", work / "backup", env=env, runs=1)
        timer.command("state copy", work / "agent", env=env | {"BDK_STORE": postgres.new_database()}, runs=1)
