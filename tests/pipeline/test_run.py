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
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/pip").touch()
        (folder / "bin/python").write_text(
            f"#!/bin/sh\necho pip >> '{log}'\ntest -e '{tmp_path}/killed' && kill -9 $$\n"
            f"test ! -e '{tmp_path}/offline'\n"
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


@pytest.mark.parametrize(("trouble", "recovery"), [("killed", ["create", "pip"]), ("offline", ["pip"])])
def test_only_a_killed_install_starts_afresh(install, tmp_path, trouble, recovery):
    (tmp_path / trouble).touch()
    with pytest.raises(SystemExit, match="the install failed"):
        install()
    (tmp_path / trouble).unlink()
    assert install() == recovery
    assert install() == []


@pytest.mark.parametrize("linked", [False, True])
def test_someone_elses_environment_is_never_deleted(install, tmp_path, linked):
    theirs = tmp_path / ("elsewhere" if linked else ".venv")
    theirs.mkdir()
    (theirs / "precious").touch()
    if linked:
        (tmp_path / ".venv").symlink_to(theirs)
    with pytest.raises(SystemExit, match="Move it away"):
        install()
    assert (theirs / "precious").exists()
