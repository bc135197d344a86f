"""The workflow that lasts as long as a replica does. Its history holds nothing but the replica's name."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

SILENCE = timedelta(seconds=4)
"""How long a replica may miss its heartbeats, and then how long it has to answer one last call."""

_ONCE = RetryPolicy(maximum_attempts=1)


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
                start_to_close_timeout=timedelta(days=3650),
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
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=2)),
            )
        else:
            workflow.continue_as_new(args=[process, leads])
