import re
from html.parser import HTMLParser

import numpy as np
import pytest

from fullpoint_evaluation.comparison import Panel, Row
from fullpoint_evaluation.published import FOLDER, PublishedRow
from fullpoint_evaluation.report.charts import averaged
from fullpoint_evaluation.report.clouds import View
from fullpoint_evaluation.report.pages import Report, Section, as_html, as_latex, as_markdown
from fullpoint_evaluation.report.sheets import Link, Origin, duration, sheet_of

MARKUP = r"<script>x</script> | [a](b) 5% & \input{c}"


def sheet(data="complete", budget="paper", columns=("miou",), label="Ours"):
    ours, paper, cited = (dict.fromkeys(columns, figure) for figure in (71.04, 72.2, 41.09))
    panel = Panel("", data, columns, (Row("run", label, ours, paper, {"miou": 0.42}),))
    origin = Origin(1_234_567, 7200, data, budget, (Link("abcd1234", "http://127.0.0.1:5000/#/runs/abcd"),))
    return sheet_of(panel, [PublishedRow("PointNet", cited)], {"run": origin}, budget, 1)


def texts(grid):
    return [[cell.text for cell in cells] for cells in (grid.headings, *(line.cells for line in grid.lines))]


def report_of(sheet, title="Title"):
    return Report(
        "smoke", "today", [Section("stage", title, "Table I", [sheet], 1, [], [title], [title])], []
    )


def test_a_reproduction_has_the_difference_and_its_origin():
    assert texts(sheet().grids[0]) == [
        ["", "mIoU", "paper", "diff.", "Parameters", "Training", "Data", "Budget", "MLflow run"],
        ["Ours", "71.0 ± 0.4", "72.2", "-1.2", "1,234,567", "2.0 h", "complete", "paper", "abcd1234"],
        ["PointNet, cited", "", "41.09", "", "", "", "", "", ""],
    ]


def test_many_figures_go_on_lines_below_each_other():
    figures, origins = sheet(columns=("oa", "macc", "iou/wall", "iou/door")).grids
    assert [line[:3] for line in texts(figures)[1:]] == [
        ["Ours", "ours", "71.0"],
        ["", "paper", "72.2"],
        ["", "difference", "-1.2"],
        ["PointNet", "cited", "41.09"],
    ]
    assert texts(origins)[1] == ["Ours", "1,234,567", "2.0 h", "complete", "paper", "abcd1234"]


@pytest.mark.parametrize("columns", [("miou",), ("oa", "macc", "iou/wall", "iou/door")])
@pytest.mark.parametrize(
    ("data", "budget", "warning"),
    [
        ("generated", "paper", "GENERATED DATA"),
        ("partial", "paper", "PARTIAL"),
        ("complete", "hour", "SHORT"),
    ],
)
def test_anything_less_warns_in_every_format_and_shows_no_difference(data, budget, warning, columns):
    report = report_of(sheet(data, budget, columns))
    for text in as_html(report), as_markdown(report), as_latex(report.sections[0]):
        assert warning in text and "72.2" in text and "-1.2" not in text


def test_peoples_text_stays_text():
    report, tags, said = report_of(sheet(label=MARKUP), title=MARKUP), [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), said.append
    parser.feed(as_html(report))
    assert "script" not in tags and said.count(MARKUP) == 4
    assert r"| \<script\>x\</script\> \| \[a\](b) 5% \& \\input{c} | 71.0" in as_markdown(report)
    latex = as_latex(report.sections[0])
    assert r"\textbar{} {[}a](b) 5\% \& \textbackslash{}input\{c\} & 71.0 $\pm$ 0.4 &" in latex
    assert r"\begin{tabular}{lrrrrrlll}" in latex
    assert len(re.findall(r"(?<!\\)\{", latex)) == len(re.findall(r"(?<!\\)\}", latex))


def test_latex_can_set_every_character_of_the_published_tables():
    text = "".join(path.read_text(encoding="utf-8") for path in FOLDER.glob("*.yaml"))
    assert as_latex(report_of(sheet(), title=text).sections[0]).isascii()


def test_durations_and_long_curves_are_shortened():
    assert list(map(duration, (1.26, 99, 100, 5400, 90_000))) == [
        "1.3 s",
        "99 s",
        "2 min",
        "90 min",
        "25.0 h",
    ]
    assert averaged({step: step for step in range(1, 301)}) == {step: step - 0.5 for step in range(2, 301, 2)}


def test_a_view_shows_the_nearest_point_with_z_up_and_x_to_the_right():
    xyz = np.array([[0, 5, 0], [0, 0, 0], [1, 0, 1]])  # the first is behind the second
    view = View(xyz, (50, 50), azimuth=0, elevation=0, radius=1)
    assert (view.shown[47, 2], view.shown[2, 47], set(view.shown.flat)) == (1, 2, {-1, 1, 2})
    image = view.image(np.eye(3))
    assert (image[47, 2].tolist(), image[25, 25].tolist()) == ([0, 255, 0], [255, 255, 255])
