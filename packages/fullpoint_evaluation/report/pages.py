"""The report as a page, and its tables as Markdown and LaTeX. Each format escapes whatever it is given."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fullpoint_evaluation.report.sheets import Sheet

TEMPLATES = Path(__file__).parent / "templates"

_IN_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, these two would be read as its arguments
    "*": "{*}",
    "–": "--",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "σ": r"$\sigma$",
    "Ψ": r"$\Psi$",
    "\n": " ",
}


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    """One table stage."""

    stage: str
    title: str
    source: str
    sheets: list[Sheet]
    finished: int  # results
    missing: list[str]  # a line for each of the others
    notes: list[str]
    remarks: Sequence[str]  # on the published table
    pictures: list[Picture] = field(default_factory=list)

    @property
    def state(self) -> str:
        return "missing" if not self.finished else "incomplete" if self.missing else "complete"

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for sheet in self.sheets for caveat in sheet.caveats))


@dataclass(frozen=True)
class Report:
    budget: str
    made: str  # when, and by which code
    sections: list[Section]
    warnings: list[str]  # what could not be read or drawn

    @property
    def caveats(self) -> list[str]:
        return sorted({caveat for section in self.sections for caveat in section.caveats})

    @property
    def summary(self) -> str:
        complete = sum(section.state == "complete" for section in self.sections)
        verb = "is" if complete == 1 else "are"
        return f"{complete} of {len(self.sections)} tables {verb} complete at the {self.budget} budget."


def as_html(report: Report) -> str:
    return _environment(autoescape=True).get_template("report.html").render(report=report)


def as_markdown(report: Report) -> str:
    return _environment(escape=_in_markdown).get_template("tables.md").render(report=report)


def as_latex(section: Section) -> str:
    return _environment(escape=_in_latex).get_template("table.tex").render(section=section)


def _environment(*, autoescape: bool = False, escape: Callable[[object], str] | None = None) -> Environment:
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=autoescape,
        finalize=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _in_markdown(text: object) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", str(text)).replace("\n", " ")


def _in_latex(text: object) -> str:
    return str(text).translate(str.maketrans(_IN_LATEX))
