import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_api_page_runs_and_gives_the_shapes_that_it_states():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL):
        exec(block, names)
    shapes = [tuple(names[name].shape) for name in ("near", "picks", "around", "logits")]
    assert shapes == [(5000, 16), (200,), (200, 8), (5000, 13)]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
