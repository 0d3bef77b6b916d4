"""What has finished of a table's stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fullpoint.results import Result, pool
from fullpoint.settings import Experiment
from fullpoint.tabulation import _measured
from fullpoint_datasets.s3dis import AREAS
from fullpoint_evaluation.comparison import Panel, Row, Table, compare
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
        firsts = [own[0] for own in self.results.values()]
        if self.pools:
            return self._table_of_folds(firsts)
        measured = {run: _measured(own) for run, own in self.results.items()}
        table = compare(self.published, measured, firsts[0].budget)
        notes = dict.fromkeys(note for result in firsts for note in result.scores.notes)
        return replace(table, notes=(*table.notes, *notes))

    def _table_of_folds(self, folds: Sequence[Result]) -> Table:
        pooled, published = pool(folds), published_table("eval_s3dis_6fold")
        rows = [
            Row(model.experiment.name, model.experiment.test, _measured([fold]).figures, {})
            for fold, model in zip(folds, pooled.models, strict=True)
        ]
        paper = published.panels[0].runs.get(pooled.models[0].experiment.network)
        figures = paper.figures if paper and {row.label for row in rows} == set(AREAS) else {}
        rows.append(Row(self.name, "pooled", _measured([pooled]).figures, figures))
        columns = (*pooled.scores.figures, *(f"iou/{name}" for name in pooled.scores.classes))
        panel = Panel("", pooled.data, columns, tuple(rows))
        return Table(title="", source="", budget=pooled.budget, panels=(panel,), notes=(published.legend,))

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
