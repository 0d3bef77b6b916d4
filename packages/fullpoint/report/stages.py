"""What has finished of a table's stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fullpoint.results import Result
from fullpoint.settings import Experiment
from fullpoint.tabulation import folds_table, table_of
from fullpoint_evaluation.comparison import Panel, Table
from fullpoint_evaluation.published import PublishedTable, published_table


@dataclass(frozen=True)
class TableStage:
    name: str
    pools: bool  # its runs are folds
    planned: Mapping[str, Experiment]  # each of its runs, as params.yaml has it now
    results: Mapping[str, Sequence[Result]]  # of those that have any: their probes and seeds
    missing: Sequence[str]

    @cached_property
    def published(self) -> PublishedTable:
        return published_table(self.name)

    @cached_property
    def table(self) -> Table | None:
        if not self.results:
            return None
        if self.pools:
            return folds_table(self.name, [fold for own in self.results.values() for fold in own])
        return table_of(self.name, self.results)

    def firsts(self, panel: Panel) -> dict[str, Result]:
        """The first result of each row that has one, by its label."""
        return {row.label: self.results[row.run][0] for row in panel.rows if row.run in self.results}

    @property
    def outdated(self) -> list[str]:
        """The runs whose settings have changed since they were trained."""
        free = dict.fromkeys(("precision", "seed", "network.recompute"))
        return [
            run
            for run, (first, *_) in self.results.items()
            if first.models[0].experiment.flat_settings() | free != self.planned[run].flat_settings() | free
        ]
