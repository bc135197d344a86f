"""The workflows. Their histories hold nothing but names, ids and times."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

SILENCE = timedelta(seconds=4)
"""How long a replica may miss its heartbeats, and then how long it has to answer one last call."""

ANYWHERE = ""
"""In place of a replica's name: whichever has room."""

_ONCE = RetryPolicy(maximum_attempts=1)
_AGAIN = RetryPolicy(maximum_interval=timedelta(seconds=2))
_UNLIMITED = timedelta(days=3650)


@workflow.defn(name="bdk.session")
class Turns:
    """Lasts while a session has work, and runs one activity at a time. Each says where the work is left, if any is."""

    def __init__(self) -> None:
        self._place: str | None = None

    @workflow.signal
    def wake(self, place: str) -> None:
        """A message or an approval was stored."""
        self._place = place or self._place or ANYWHERE

    @workflow.run
    async def run(self, session_id: str, place: str | None) -> None:
        while place is not None or self._place is not None:
            place = self._place or place or ANYWHERE
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(args=[session_id, place])
            self._place = None
            place = await (self._drive(session_id, place) if place else self._claim(session_id))

    async def _claim(self, session_id: str) -> str | None:
        left: str | None = await workflow.execute_activity(
            "claim",
            session_id,
            start_to_close_timeout=_UNLIMITED,
            heartbeat_timeout=SILENCE / 2,
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=0.1), maximum_interval=timedelta(seconds=1)),
        )
        return left

    async def _drive(self, session_id: str, replica: str) -> str | None:
        try:
            left: str | None = await workflow.execute_activity(
                "drive",
                session_id,
                task_queue=replica,
                schedule_to_start_timeout=timedelta(seconds=1),
                start_to_close_timeout=_UNLIMITED,
                heartbeat_timeout=SILENCE,
                retry_policy=_ONCE,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError as error:
            if is_cancelled_exception(error):
                raise
            return ANYWHERE
        return left


@workflow.defn(name="bdk.alarm")
class Alarm:
    """A schedule or a reminder. It rings on the replica with the lease, which says when it is due next."""

    @workflow.run
    async def run(self, name: str, due: float | None) -> None:
        while due is not None:
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(args=[name, due])
            if (pause := due - workflow.time()) > 0:
                await workflow.sleep(pause)
            due = await workflow.execute_activity(
                "ring",
                name,
                task_queue=alarms_of(workflow.info().task_queue),
                start_to_close_timeout=_UNLIMITED,
                heartbeat_timeout=SILENCE,
                retry_policy=_AGAIN,
            )


def alarms_of(agent_queue: str) -> str:
    return f"{agent_queue}/alarms"


@workflow.defn(name="bdk.watch")
class Watch:
    """Temporal runs one workflow of an id at a time. So the replica that is watched under the lease's id leads."""

    @workflow.run
    async def run(self, process: str, leads: bool) -> None:
        with suppress(ActivityError):
            await workflow.execute_activity(
                "attend",
                leads,
                task_queue=process,
                schedule_to_start_timeout=SILENCE,
                start_to_close_timeout=_UNLIMITED,
                heartbeat_timeout=SILENCE,
                retry_policy=_ONCE,
            )
        try:
            # Heartbeats also stop when it is Temporal that was away.
            await workflow.execute_activity(
                "answer", task_queue=process, schedule_to_close_timeout=SILENCE, retry_policy=_ONCE
            )
        except ActivityError:
            # Local, so that it runs on the replica that is evidently awake.
            await workflow.execute_local_activity(
                "fence",
                process,
                start_to_close_timeout=timedelta(seconds=60),
                retry_policy=_AGAIN,
            )
        else:
            workflow.continue_as_new(args=[process, leads])
