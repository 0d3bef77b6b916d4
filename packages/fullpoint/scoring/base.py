"""What scoring needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from fullpoint_evaluation.scores import Scores

PLAIN = "plain"  # the condition of the benchmark's own protocol


class Scorer(ABC):
    """Judges groups of scenes one by one, in any process, and then scores their outcomes together."""

    group_size: ClassVar[int] = 1
    probes: ClassVar[Mapping[str, Sequence[str]]] = {}  # the conditions that each one tests under

    def __init__(self, model: Any, data: Any) -> None:
        self.model, self.data = model, data

    def conditions_of(self, probe: str) -> Sequence[str]:
        """Those that suit this model."""
        return self.probes[probe]

    def notes_on(self, probe: str) -> tuple[str, ...]:
        """What a reader needs in order to make sense of a probe's figures."""
        return ()

    @abstractmethod
    def judge(self, scenes: Sequence[Any], condition: str) -> Any:
        """A small, picklable outcome. It depends on the scenes and the condition, never on earlier calls."""

    @abstractmethod
    def summarise(self, outcomes: Sequence[Any]) -> Scores:
        """The first figure is the one that probes report."""
