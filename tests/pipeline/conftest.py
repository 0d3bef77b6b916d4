import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Project:
    """A copy of the project at the smoke budget, used as if its environment had been activated by hand."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("networks", "packages", "pipelines"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / ".dvc").mkdir()
        for name in (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml"):
            shutil.copy(ROOT / name, folder / name)
        self.edit("params.yaml", r"^budget: \w+", "budget: smoke")
        self.use_data("data/generated/s3dis")
        self.run("git", "init", "--quiet")
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
        self.run("git", *identity, "commit", "--quiet", "--allow-empty", "--message", "Start")

    def edit(self, name, pattern, replacement):
        path = self.folder / name
        text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.MULTILINE)
        assert count == 1
        path.write_text(text)

    def use_data(self, folder):
        self.edit("params.yaml", r"^  s3dis: .*", f"  s3dis: {folder}")

    def run(self, *command, fails=False, packages=ROOT / "packages"):
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(packages),  # the checkout's kernels are compiled already
            "DVC_SITE_CACHE_DIR": str(self.folder / ".dvc" / "tmp" / "site"),
        }
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert bool(done.returncode) == fails, output
        assert "Traceback" not in output, output
        return output

    def stages_run(self, *arguments):
        return re.findall(r"Running stage '(.+)':", self.run("dvc", "repro", *arguments))


@pytest.fixture(scope="session")
def readme():
    """Gives the commands and the Python of the section that starts with a heading."""

    def section(heading):
        (text,) = (
            part for part in (ROOT / "README.md").read_text().split("\n## ") if part.startswith(heading)
        )
        commands = re.findall(r"^\./run ([^#\n]*?) *(?:#.*)?$", text, re.MULTILINE)
        return commands, "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))

    return section


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))
