"""`./run`, with pip replaced by a script that keeps count."""

import runpy
import shutil
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Calls the script's `install`, and returns what that did."""
    for name in ("run", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    log = tmp_path / "log"

    def create(folder, **options):
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/pip").touch()
        (folder / "bin/python").write_text(
            f"#!/bin/sh\necho pip >> '{log}'\ntest ! -e '{tmp_path}/offline'\n"
        )
        (folder / "bin/python").chmod(0o755)
        log.write_text("create\n")

    def install():
        log.write_text("")
        runpy.run_path(str(tmp_path / "run"))["install"]()
        return log.read_text().split()

    monkeypatch.setattr(venv, "create", create)
    monkeypatch.setattr(sys, "stderr", sys.__stderr__)  # pip writes there, so it needs a real file
    return install


def test_it_installs_once_and_again_when_the_pins_change(install, tmp_path):
    assert install() == ["create", "pip"]
    assert install() == []
    (tmp_path / "constraints.txt").write_text("torch==3\n")
    assert install() == ["pip"]


def test_an_unfinished_install_starts_afresh(install, tmp_path):
    (tmp_path / "offline").touch()
    with pytest.raises(SystemExit, match="the install failed"):
        install()
    (tmp_path / "offline").unlink()
    assert install() == ["create", "pip"]
    assert install() == []
