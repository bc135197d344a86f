import pytest

from bdk.observers import observed_types
from bdk.timers import is_reminder_handler, schedule_options
from bdk.tools import tool_options


class LazyClient:
    def __getattr__(self, name):
        raise RuntimeError("connected on first use")


@pytest.mark.parametrize("read_mark", [tool_options, observed_types, schedule_options, is_reminder_handler])
def test_looking_for_a_decorators_mark_wakes_no_lazy_client(read_mark):
    assert not read_mark(LazyClient())
