import numpy as np
import pytest

from fullpoint_datasets.s3dis import CLASSES
from fullpoint_evaluation.confusion import scores
from fullpoint_evaluation.published import S3DIS_6FOLD
from fullpoint_evaluation.tables import print_segmentation_table

PERFECT = scores(np.eye(13, dtype=int) * 1000, CLASSES)
FOLDS = {f"Area_{number}": PERFECT for number in range(1, 7)} | {"6-fold": PERFECT}


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def printed(
        title="S3DIS", rows=FOLDS, data="complete", budget="paper", published=S3DIS_6FOLD["fptransformer"]
    ):
        print_segmentation_table(title, rows, data=data, budget=budget, published=published)
        return capsys.readouterr().out

    return printed


def line(text, start):
    return next(line.split() for line in text.splitlines() if line.strip().startswith(start))


@pytest.mark.parametrize("network", S3DIS_6FOLD)
def test_published_classes_average_to_the_published_mean(network):
    published = S3DIS_6FOLD[network]
    assert set(published.iou) == set(CLASSES)
    assert np.mean(list(published.iou.values())) == pytest.approx(published.miou, abs=0.05)


def test_a_reproduction_shows_the_difference_within_80_columns(printed):
    text = printed()
    assert line(text, "Area_1") == [*FOLDS, "paper", "diff"]
    assert line(text, "mIoU") == ["mIoU", *["100.0"] * 7, "76.0", "+24.0"]
    assert line(text, "bookcase")[-2:] == ["75.2", "+24.8"]
    assert "13,000 points" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text and "Not comparable" not in text


@pytest.mark.parametrize(
    ("data", "budget", "warning"),
    [
        ("generated", "paper", "GENERATED DATA"),
        ("partial", "paper", "PARTIAL DATA"),
        ("complete", "hour", "SHORT"),
    ],
)
def test_anything_else_is_marked_and_has_no_difference(printed, data, budget, warning):
    text = printed(data=data, budget=budget)
    assert warning in text and "Not comparable" in text
    assert line(text, "mIoU")[-2:] == ["100.0", "76.0"]


def test_users_text_stays_text_and_absent_classes_are_named(printed):
    result = scores(np.array([[1, 0], [0, 0]]), ["[red]tree", ":smile:[/b]"])
    text = printed("[bold]mine[/x]", {"[i]run": result}, published=None)
    assert text.startswith("[bold]mine[/x]\n")
    assert line(text, "[i]run") == ["[i]run"]
    assert line(text, "[red]tree") == ["[red]tree", "100.0"]
    assert line(text, ":smile:") == [":smile:[/b]", "-"]
    assert "left out of the means: :smile:[/b]." in text
