from types import SimpleNamespace

from bdk.backoff import Backoff, pause_after


def is_about(pauses, wanted):
    return all(0.75 * full <= pause <= full for pause, full in zip(pauses, wanted, strict=True))


def test_pauses_double_up_to_the_longest_and_differ():
    assert is_about([pause_after(failures, 1, 5) for failures in (1, 2, 3, 4, 10**6)], [1, 2, 4, 5, 5])
    assert len({pause_after(1, 1, 5) for _ in range(10)}) > 1


def test_a_success_or_a_steady_try_starts_the_pauses_afresh(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr("bdk.backoff.time", clock)
    now = 0
    backoff = Backoff(100, 1000, at_once=True, steady=10)
    assert is_about([backoff.failed() for _ in range(3)], [0, 100, 200])
    now = 150  # The pause itself is no part of the try.
    assert is_about([backoff.failed()], [400])
    now = 600
    assert is_about([backoff.failed(), backoff.failed()], [0, 100])
    backoff.succeeded()
    assert backoff.failed() == 0
