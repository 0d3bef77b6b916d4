from dataclasses import replace

import numpy as np
import pytest

from fullpoint.results import Result, pool
from fullpoint.settings import TrainingRecord
from fullpoint_core.errors import InputError


@pytest.fixture
def fold(experiment):
    def fold(test, confusion, **changes):
        record = TrainingRecord(
            key=test,
            experiment=replace(experiment(**changes), name=test.lower(), test=test),
            data="partial",
            parameters=7,
            trained_points=4096,
            steps=4,
            skipped_steps=0,
            seconds=2,
        )
        return Result.of(np.array(confusion), ["floor", "wall"], [record])

    return fold


def test_pooling_adds_matrices_and_does_not_average_scores(fold, tmp_path):
    pooled = pool([fold("A", [[9, 0], [0, 7]]), fold("B", [[0, 1], [3, 0]])])
    assert (pooled.oa, pooled.points) == (80, 20)
    assert pooled.miou == pytest.approx(100 * (9 / 13 + 7 / 11) / 2)
    pooled.write(tmp_path / "result.json")
    assert Result.read(tmp_path / "result.json") == pooled


def test_only_folds_of_one_experiment_are_pooled(fold):
    matrix = [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="second fold to test on A"):
        pool([fold("A", matrix), fold("A", matrix)])
    with pytest.raises(InputError, match="b and a differ in learning_rate"):
        pool([fold("A", matrix), fold("B", matrix, learning_rate=1)])


def test_logging_a_result_again_adds_no_run(fold, mlflow_client):
    pooled = pool([fold("A", [[9, 0], [0, 7]]), fold("B", [[0, 1], [3, 0]])])
    pooled.log("table")
    pooled.log("table")
    (run,) = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("s3dis").experiment_id])
    assert (run.info.run_name, run.data.metrics["oa"], run.data.params["test"]) == (
        "table (smoke)",
        80,
        "A, B",
    )
