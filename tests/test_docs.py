import re
from dataclasses import fields
from pathlib import Path

import pytest
import torch

import fullpoint as fp
from fullpoint.params import Run
from fullpoint.settings import Recipe

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "shapes"),
    [
        ("api.md", {"near": (5000, 16), "picks": (200,), "around": (200, 8), "logits": (5000, 13)}),
        ("networks.md", {"logits": (4, 40), "normals": (1024, 3), "parts": (1024, 50)}),
        ("detection.md", {"votes": (1, 1024, 3)}),
    ],
)
def test_a_page_runs_and_gives_the_shapes_that_it_states(page, shapes):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(block, names)
    assert {name: names[name].shape for name in shapes} == shapes


@pytest.mark.parametrize("name", ["fptransformer", "point_transformer", "pointnet2", "fpconv", "mlmspt"])
def test_the_networks_page_has_the_true_parameter_counts(name):
    columns = ("segmentation", 6, 13), ("classification", 3, 40), ("normals", 3, 3), ("parts", 3, 50)
    with torch.device("meta"):
        networks = [fp.create_model(name, *column) for column in columns]
    counts = [f"{sum(weight.numel() for weight in network.parameters()):,}" for network in networks]
    assert f"| `{name}` | {' | '.join(counts)} |" in (ROOT / "docs/networks.md").read_text()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)$", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], name


@pytest.mark.parametrize("settings", [Recipe, Run])
def test_the_pipeline_page_explains_every_key(settings):
    rows = re.findall(r"^\| (`.+?) \|.*[^| ] \|$", (ROOT / "docs/pipeline.md").read_text(), re.MULTILINE)
    explained = set(re.findall(r"`(\w+)`", " ".join(rows)))
    assert {field.name for field in fields(settings)} <= explained
