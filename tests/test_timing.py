"""What the clock counts, and what it leaves out."""

from itertools import count

from sparsebench import make_problem
from sparsebench.harness import timing
from sparsebench.harness.measure import measure
from sparsebench.harness.solvers import Solver
from sparsebench.harness.tasks import problem_task
from sparsebench.harness.timing import TimedInside, timed


def test_only_a_bridge_gives_its_own_time():
    class Claimant:
        seconds_ = 1234.5

    class Bridge(Claimant, TimedInside):
        pass

    assert timed(Bridge).seconds == 1234.5
    assert timed(Claimant).seconds != 1234.5


def test_each_call_gets_new_arguments_made_outside_the_clock(monkeypatch):
    now, numbers, seen = [0.0], count(), []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])

    def arguments():
        now[0] += 100
        return (next(numbers),)

    assert timed(seen.append, 3, arguments).seconds == 0
    assert seen == [0, 1, 2]


def test_advice_on_a_missing_peer_is_given_whole(monkeypatch):
    advice = "R is not installed. Run: " + "install " * 60 + "glmnet"

    def absent():
        raise ModuleNotFoundError(advice)

    monkeypatch.setattr(timing, "Absent", absent, raising=False)
    row = measure(Solver("bridge", f"{timing.__name__}:Absent"), problem_task(make_problem(20, 30, 2)))
    assert row["status"] == f"skipped: {advice}"
