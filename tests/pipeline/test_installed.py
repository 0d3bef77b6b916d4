"""The wheel, away from the checkout: a newcomer's commands, and the pipeline of `fullpoint init`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fullpoint import project
from fullpoint_core.errors import InputError

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs commands with the wheel's files ahead of the checkout's."""
    folder = tmp_path_factory.mktemp("installed")
    site = folder / "site"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    (wheel,) = folder.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--no-index", "--target", site, wheel]
    subprocess.run(pip, check=True)
    environment = os.environ | {
        "PATH": os.pathsep.join([str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(site),
        "DVC_SITE_CACHE_DIR": str(folder / "dvc"),
    }

    def run(command, cwd):
        done = subprocess.run(command.split(), cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert run("python -c print(__import__('fullpoint').__file__)", folder).startswith(str(site))
    run.site = site
    return run


def test_the_readmes_way_from_generated_rooms_to_a_viewed_prediction(installed, tmp_path, readme):
    (generate, *others), python = readme("Your own scans")
    installed(f"{generate} --rooms 2 --spacing 0.15", tmp_path)
    for command in others:
        installed(command.replace("--minutes 2", "--steps 2"), tmp_path)
    (tmp_path / "example.py").write_text(
        f"{python}assert (labels == fp.read('labelled.laz').fields['prediction']).all()"
    )
    installed("python example.py", tmp_path)
    assert all(word in (tmp_path / "page.html").read_text() for word in ("bookcase", "Prediction", "Errors"))


def test_the_pipeline_runs_without_a_clone_and_follows_the_installed_code(installed, tmp_path):
    installed("fullpoint init project", tmp_path)
    folder = tmp_path / "project"
    params = yaml.safe_load((folder / "params.yaml").read_text())
    (folder / "params.yaml").write_text(yaml.safe_dump(params | {"budget": "smoke"}))
    installed("dvc repro evaluate@s3dis_area5", folder)
    assert json.loads((folder / "out/smoke/s3dis_area5/result.json").read_text())["data"] == "generated"
    assert installed("dvc config core.analytics", folder).strip() == "false"

    with (installed.site / "fullpoint_evaluation/confusion.py").open("a") as source:
        source.write("UPGRADED = True\n")
    installed("dvc repro snapshot", folder)
    stale = json.loads(installed("dvc status --json train@s3dis_area5 evaluate@s3dis_area5", folder))
    assert list(stale) == ["evaluate@s3dis_area5"]


def test_init_replaces_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("notes.txt")
    project.init(tmp_path)
    project.init(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == f"notes.txt\n{(ROOT / '.gitignore').read_text()}"
    assert "- packages" not in (tmp_path / "dvc.yaml").read_text()
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"has a params\.yaml already"):
        project.init(tmp_path)
    assert (tmp_path / "params.yaml").read_text() == "mine"
