"""`fullpoint init`: the pipeline in a folder of its own, where it depends on the installed package."""

import shutil
import subprocess
import sys
from pathlib import Path

from fullpoint_core.errors import InputError

_FILES = (
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    "dvc.yaml",
    "params.yaml",
    "networks/README.md",
)


def init(folder: Path) -> None:
    template = _template()
    names = [*_FILES, *(f"pipelines/{script.name}" for script in sorted(template.glob("pipelines/*.py")))]
    files = {name: (template / name).read_text(encoding="utf-8") for name in names}
    # DVC cannot watch the installed code, so the snapshot looks at it on every call.
    files["dvc.yaml"] = files["dvc.yaml"].replace("      - packages\n", "    always_changed: true\n")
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


def run_script(name: str, *arguments: str) -> None:
    """One of the scripts under pipelines/, which belong to the project in this folder."""
    if not Path("pipelines", f"{name}.py").is_file():
        raise InputError(f"There is no pipelines/{name}.py here. Run this in the folder that holds dvc.yaml.")
    sys.exit(subprocess.call([sys.executable, "-m", f"pipelines.{name}", *arguments]))


def _template() -> Path:
    """A wheel carries a copy. In a checkout it is the project's own pipeline."""
    package = Path(__file__).resolve().parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and text in path.read_text(encoding="utf-8", errors="replace")
