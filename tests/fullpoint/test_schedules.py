import pytest

from fullpoint.training import schedules
from fullpoint.training.schedules import Allowance, ByTime
from fullpoint_core.errors import InputError


def positions_at(moments, monkeypatch, *arguments):
    monkeypatch.setattr(schedules.time, "monotonic", iter(moments).__next__)
    schedule = ByTime(*arguments)
    return [schedule.position_after(step) for step in range(len(moments) - (arguments[-1] == 0))]


def test_start_up_compilation_and_validation_come_out_of_the_minutes(monkeypatch):
    allowance = Allowance(started=0, seconds_afterwards=20)
    assert positions_at([10, 40, 70, 99.99, 100], monkeypatch, 2, allowance, 0) == [0, 500, 999, 1000]


def test_starting_up_again_costs_a_resumed_run_none_of_its_share(monkeypatch):
    allowance = Allowance(started=0, seconds_afterwards=20)  # and 60 s to start, which leaves 40 to train
    assert positions_at([60, 65, 70], monkeypatch, 2, allowance, 750) == [750, 875, 1000]
    assert positions_at([101], monkeypatch, 2, allowance, 750) == [1000]


def test_minutes_that_start_up_has_used_are_refused(monkeypatch):
    with pytest.raises(InputError, match=r"take 0\.25\. Give more minutes"):
        positions_at([10], monkeypatch, 0.1, Allowance(started=0, seconds_afterwards=5), 0)
