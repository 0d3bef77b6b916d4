import io
import json
import re
import shutil

import laspy
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from fullpoint.scans.box_files import Box, BoxFile
from fullpoint.viewer.page import write_page
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats import files, las

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = '</script><img src=x onerror="document.title=1"><!--$script'
RED, BLUE = (255, 0, 0), (0, 0, 255)


def save_square(path, side=41, **fields):
    """Points 1 cm apart. The west is red and class 2, the east blue and class 6; the north is mislabelled."""
    north, east = np.divmod(np.arange(side**2), side)
    data = laspy.create(point_format=7)
    data.header.scales, data.header.offsets = [0.01] * 3, [600_000, 4_485_000, 0]
    data.x, data.y, data.z = 600_000 + east / 100, 4_485_513.52 + north / 100, np.zeros(side**2)
    data.red, data.blue = 255 * (east < side // 4), 255 * (east >= side // 4)
    data.classification = np.where(east < side // 4, 2, 6)
    prediction = np.where(north == 0, -1, np.where(north > 30, 9, np.array(data.classification, int)))
    for name, values in {"prediction": prediction, "confidence": east / side, **fields}.items():
        data.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        data[name] = values
    data.write(path)
    return files.open_scan(path)


def scene_of(scan, **options):
    out = scan.path.with_suffix(".html")
    write_page(scan, out, **options)
    return json.loads(re.search(r'application/json">(.*?)</script>', out.read_text(encoding="utf-8"))[1])


def names_in(scene):
    return [colouring["name"] for colouring in scene["colourings"]]


def test_a_large_scan_is_thinned_evenly_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(las, "CHUNK_POINTS", 999)
    scene = scene_of(save_square(tmp_path / "a.las", side=100), max_points=2000)
    assert scene["notes"][0] == "Thinned to 2,000 of 10,000 points"
    truth = scene["colourings"][names_in(scene).index("Truth")]
    assert [entry["points"] for entry in truth["entries"]] == [500, 1500]


def test_only_what_the_file_has_is_offered(tmp_path):
    (tmp_path / "a.xyz").write_text("1 2 3\nnan nan nan\n")
    scene = scene_of(files.open_scan(tmp_path / "a.xyz"))
    assert (names_in(scene), scene["notes"]) == (["Height"], ["Points: 1", "Without a position: 1"])


def test_an_ambiguous_truth_is_named_and_can_be_chosen(tmp_path):
    scan = save_square(tmp_path / "a.las", label=np.arange(41**2) % 3)
    scene = scene_of(scan)
    assert "Truth" not in names_in(scene)
    assert "classification, label" in scene["notes"][-1]
    assert scene_of(scan, truth_field="LABEL")["notes"][-1] == "Truth: label"


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("a.las", {}, "ends in .html"),
        ("a.html", {"max_points": 0}, "1 to 10,000,000"),
        ("a.html", {"truth_field": "kind"}, "no field 'kind'. Its fields: intensity"),
        ("a.html", {"truth_field": "confidence"}, "does not hold classes"),
    ],
)
def test_bad_options_are_refused(tmp_path, out, options, message):
    with pytest.raises(InputError, match=message):
        write_page(save_square(tmp_path / "a.las"), tmp_path / out, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.las"]


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("no Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser, tmp_path):
    """The square from above, unshaded. Any error, or any request but the page's own, fails the test."""
    out = tmp_path / "page.html"
    write_page(save_square(tmp_path / "<b>&amp;.las"), out, class_names={2: "ground", 6: MARKUP})
    page = browser.new_page(viewport={"width": 700, "height": 500}, offline=True)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error))
    page.on("console", lambda message: message.type == "error" and events.append(message.text))
    page.goto(out.as_uri())
    page.fill("#shading", "0")
    page.click("#top")
    yield page
    page.close()
    assert events == [out.as_uri()]


def where(page, colour):
    """The rows and columns of the canvas's pixels of this colour."""
    picture = page.screenshot(clip=page.locator("main").bounding_box())
    return np.argwhere((np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")) == colour).all(axis=2))


def swatch(page, name):
    style = page.locator(".legend button", has_text=name).locator(".swatch").get_attribute("style")
    return tuple(map(int, re.findall(r"\d+", style)))


def test_each_colouring_is_drawn_as_its_legend_says(page):
    assert page.locator("nav button").all_inner_texts() == [
        *("RGB", "Height", "Truth", "Prediction", "Errors", "Confidence")
    ]
    assert page.locator("#legend .name").all_inner_texts() == ["unlabelled", "ground", MARKUP, "class 9"]
    assert (page.title(), page.inner_text("h1"), page.locator("img, b").count()) == (*["<b>&amp;.las"] * 2, 0)
    ground = swatch(page, "ground")

    page.click("nav >> text=RGB")
    west = where(page, RED)
    assert 0 < west[:, 1].max() <= where(page, BLUE)[:, 1].min() + 5
    page.click("nav >> text=Truth")
    assert np.array_equal(where(page, ground), west)
    page.click("#legend >> text=ground")
    assert len(where(page, ground)) == 0

    page.click("nav >> text=Errors")
    assert page.locator("#legend .share").all_inner_texts() == ["73.2%", "24.4%", "2.4%"]
    assert (
        where(page, swatch(page, "wrong"))[:, 0].max() <= where(page, swatch(page, "right"))[:, 0].min() + 5
    )
    page.click("nav >> text=Confidence")
    assert page.locator(".ends span").all_inner_texts() == ["0.00", "1.00"]


def drag(page, dx, dy, button="left"):
    page.mouse.move(480, 250)
    page.mouse.down(button=button)
    page.mouse.move(480 + dx, 250 + dy)
    page.mouse.up(button=button)


def test_pan_zoom_and_orbit(page):
    page.click("nav >> text=RGB")
    start = where(page, RED)
    drag(page, 30, 20, "right")
    assert where(page, RED).min(axis=0) - start.min(axis=0) == pytest.approx([20, 30], abs=1.5)
    page.click("#top")
    drag(page, 0, -200)
    assert np.ptp(where(page, RED)[:, 0]) < 0.8 * np.ptp(start[:, 0])
    page.click("#top")
    page.hover("canvas")
    page.mouse.wheel(0, 200)
    page.wait_for_function("() => new Promise(requestAnimationFrame)")
    assert np.ptp(where(page, RED)[:, 0]) == pytest.approx(0.75 * np.ptp(start[:, 0]), rel=0.05)


def test_a_picked_point_has_its_exact_coordinates(page):
    page.dblclick("canvas")
    assert page.inner_text("#status").startswith("x 600000.200 · y 4485513.720 · z 0.000 · Truth: </script>")


def test_boxes_are_drawn_where_they_are(browser, tmp_path):
    """The first box outlines the red quarter of the square."""
    west = Box(
        label=MARKUP, score=0.9, centre=(600_000.045, 4_485_513.72, 0), size=(0.4, 0.09, 0), yaw=np.pi / 2
    )
    doubtful = Box(label="van", score=0.2, centre=(600_000.3, 4_485_513.72, 0), size=(0.1, 0.1, 0.1), yaw=0)
    write_page(
        save_square(tmp_path / "a.las"), tmp_path / "a.html", boxes=BoxFile("a.las", (), (west, doubtful))
    )
    page = browser.new_page(viewport={"width": 700, "height": 600}, offline=True)
    page.goto((tmp_path / "a.html").as_uri())
    page.fill("#shading", "0")
    page.click("#top")
    page.click("nav >> text=RGB")
    red, lines = where(page, RED), where(page, swatch(page, "script"))
    lines = lines[lines[:, 0] > 300]  # below the caption
    assert lines.max(axis=0) == pytest.approx(red.max(axis=0), abs=8)
    assert page.locator("#boxes button").all_inner_texts() == [f"{MARKUP}\n1 of 1", "van\n0 of 1"]
    assert len(where(page, swatch(page, "van"))) == 0
    page.fill("#boxes input", "0.2")
    assert len(where(page, swatch(page, "van"))) > 100
    page.click("#boxes >> text=script")
    assert len(where(page, swatch(page, "script"))) == 0
