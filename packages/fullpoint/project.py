"""`fullpoint init`: the pipeline in a folder of its own, where it depends on the installed package."""

import re
import shutil
from pathlib import Path

from fullpoint_core.errors import InputError

_FILES = (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml")
_SOURCE_DEPENDENCIES = re.compile(r"(?:^( +)- packages/.*\n)+", re.MULTILINE)
_VERSION_FILE = "fullpoint.version"
_VERSION_STAGE = f"""\
stages:
  version:
    desc: Note fullpoint's version, so that an upgrade runs the other stages again.
    cmd: fullpoint --version > {_VERSION_FILE}
    always_changed: true
    outs:
      - {_VERSION_FILE}: {{cache: false}}

"""


def init(folder: Path) -> None:
    template = _template()
    names = [*_FILES, *(f"pipelines/{script.name}" for script in sorted(template.glob("pipelines/*.py")))]
    files = {name: (template / name).read_text(encoding="utf-8") for name in names}
    files["dvc.yaml"] = _depending_on_version(files["dvc.yaml"])
    if not (folder / ".git").exists():
        files[".dvc/config.local"] = "[core]\n    no_scm = true\n"

    ours = {name for name, text in files.items() if _holds(folder / name, text)}
    if theirs := [name for name in files.keys() - ours - {".gitignore"} if (folder / name).exists()]:
        raise InputError(f"{folder} has a {min(theirs)} already. Choose a new folder.")
    for name in files.keys() - ours:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("a", encoding="utf-8") as file:  # a repository's own .gitignore grows
            file.write(f"\n{files[name]}" if file.tell() else files[name])

    print(
        f"Wrote the pipeline. Set the budget and the data in {folder / 'params.yaml'}. Then, in that folder:"
    )
    print("  dvc repro eval_s3dis_6fold")
    if not shutil.which("dvc"):
        print("Activate the environment that holds fullpoint first: the stages call its dvc and python.")


def _template() -> Path:
    """A wheel carries a copy. In a checkout it is the project's own pipeline."""
    package = Path(__file__).resolve().parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def _depending_on_version(pipeline: str) -> str:
    pipeline = _SOURCE_DEPENDENCIES.sub(rf"\1- {_VERSION_FILE}\n", pipeline)
    return pipeline.replace("stages:\n", _VERSION_STAGE, 1)


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and text in path.read_text(encoding="utf-8", errors="replace")
