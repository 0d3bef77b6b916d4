import re

from fullpoint import progress


def test_a_log_gets_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
    with progress.progress_report("Training", total=5, done=2) as report:
        for _ in range(3):
            report.advance("loss 1.5")
    *_, middle, last = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"Training 4/5, \d:\d\d:\d\d left, loss 1.5", middle)
    assert last == "Training 5/5, loss 1.5"
