"""Classification, normals and parts, through the real job and scorer, on generated shapes."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import fullpoint as fp
from fullpoint.scoring import score
from fullpoint.scoring.shapes import ClassificationScorer
from fullpoint.settings import Experiment, Recipe
from fullpoint.training.job import train
from fullpoint_core.errors import InputError
from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeWriter
from fullpoint_datasets.shapes import Shape, in_unit_sphere, unit_vectors

pytestmark = pytest.mark.usefixtures("mlflow_client")


def solid(category, rng, points=128):
    """A ball or a disc. The parts are the ball's upper and lower half, and the disc's middle and rim."""
    xyz = unit_vectors(rng.normal(size=(points, 3)).astype(np.float32))
    if category == 0:
        return Shape(xyz, 0, xyz, (xyz[:, 2] < 0).astype(np.uint8))
    xyz = in_unit_sphere(xyz * [1, 1, 0])
    parts = 2 + (np.linalg.norm(xyz, axis=1) > 0.8).astype(np.uint8)
    return Shape(xyz, 1, np.tile(np.float32([0, 0, 1]), (points, 1)), parts)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    writer = ShapeWriter(folder)
    writer.write((f"shape{n}", "test" if n < 6 else "train", solid(n % 2, rng)) for n in range(22))
    writer.finish(classes=["Ball", "Disc"], kind="generated", sampling="first", part_counts=[2, 2])
    return PreparedShapes(folder)


def trained(task, shapes):
    experiment = Experiment(
        name=task,
        budget="smoke",
        dataset="shapes",
        test="test",
        task=task,
        network="fptransformer",
        options={"depths": [1, 1], "widths": [16, 32], "neighbours": [8, 8]},
        recipe=Recipe(
            optimizer="adamw",
            learning_rate=0.01,
            steps=60,
            crop_points=128,
            crops_per_step=4,
            crops_per_device=4,
        ),
        precision="float32",
    )
    train(experiment, shapes, out=Path("model"), checkpoints=Path("checkpoints"), device="cpu")
    return fp.load("model", device="cpu")


def far_away(shape):
    """At another size, on a map grid, and with a point that is not finite."""
    return fp.Cloud(
        np.vstack([[np.nan, 0, 0], 30 * shape.xyz.astype(np.float64) + [583_000, 4_485_000, 210]])
    )


def test_a_classifier_learns_and_answers_every_probe(shapes):
    model = trained("classification", shapes)
    scores = score(model, shapes)
    assert (scores.figures, scores.counts) == ({"oa": 100, "macc": 100}, {"shapes": 6})
    assert score(model, shapes, "voting").figures == {"oa_voting": 100}
    thinned = score(model, shapes, "density")
    assert (list(thinned.figures), thinned.figures["oa_at_128"]) == (["oa_at_128", "oa_at_64"], 100)
    assert thinned.notes == ("classification trained on 128 points, and is tested on no more.",)
    perturbed = score(model, shapes, "perturbations").figures
    assert (len(perturbed), perturbed["oa_plain"], perturbed["oa_permuted"]) == (7, 100, 100)
    with pytest.raises(InputError, match="no probe 'votes' for classification"):
        score(model, shapes, "votes")

    for category, points in (0, 5000), (1, 50):
        answer = model.predict(far_away(solid(category, np.random.default_rng(1), points)))
        assert answer.name == ["Ball", "Disc"][category]
        assert sum(answer.probabilities.values()) == pytest.approx(1)
    with pytest.raises(InputError, match="no finite point"):
        model.predict(fp.Cloud(np.empty((0, 3))))


def test_the_density_probe_repeats_fewer_points_up_to_the_number_trained_on(shapes):
    seen = []

    def outputs_of(views):
        seen.extend((len(view), len(np.unique(view, axis=0))) for view in views)
        return torch.zeros(len(views), 2)

    card = SimpleNamespace(preprocessing=SimpleNamespace(crop_points=128))
    model = SimpleNamespace(card=card, classes=shapes.classes, outputs_of=outputs_of)
    ClassificationScorer(model, shapes).judge(shapes.scenes[:2], "at_64")
    assert seen == [(128, 64)] * 2


def test_normals_are_learnt_and_given_for_every_point_in_order(shapes):
    model = trained("normals", shapes)
    assert score(model, shapes).figures["normal_error"] < 0.1  # a guess scores 1
    ball = solid(0, np.random.default_rng(1), 5000)
    normals = model.predict(far_away(ball))
    assert not normals[0].any()
    assert (normals[1:] * ball.normals).sum(axis=1).mean() > 0.9


def test_parts_are_learnt_and_kept_to_the_category(shapes):
    model = trained("parts", shapes)
    assert score(model, shapes).figures["instance_miou"] > 80
    ball = solid(0, np.random.default_rng(1), 300)
    labels = model.predict(far_away(ball), "ball").labels
    assert labels[0] == -1
    assert np.mean(labels[1:] == ball.parts) > 0.85
    assert set(model.predict(far_away(ball), "Disc").labels[1:]) <= {2, 3}
    with pytest.raises(InputError, match="Did you mean Disc"):
        model.predict(far_away(ball), "Disk")
    with pytest.raises(InputError, match=r"no category 1\. Choose from Ball, Disc"):
        model.predict(far_away(ball), 1)
