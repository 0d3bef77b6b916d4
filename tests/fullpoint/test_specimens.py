"""Files as each version of each format was first written, from generated data. They are never made again."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import fullpoint as fp
from fullpoint import tabulation
from fullpoint.repeats import read_repeats
from fullpoint.results import Result
from fullpoint.scans import objects
from fullpoint.scans.box_files import read_found
from fullpoint.scoring import score
from fullpoint.tracking import outbox
from fullpoint.tracking.store import Entry, Store
from fullpoint.training.checkpoints import CheckpointStore
from fullpoint.training.optimizers import create_optimizer
from fullpoint_core.errors import InputError
from fullpoint_datasets import prepared
from fullpoint_datasets.kitti.store import PreparedFrames
from fullpoint_datasets.prepared_shapes import PreparedShapes
from fullpoint_evaluation.comparison import Table
from tests.detection.rooms import room

ROOT = Path(__file__).parents[2]
SPECIMENS = ROOT / "tests/specimens"


def load(folder):
    return fp.load(SPECIMENS / folder, device="cpu", precision="float32")


def checkpoint_in(folder):
    store = CheckpointStore(SPECIMENS, Result.read(SPECIMENS / "result-1.json").models[0].key)
    store.path = SPECIMENS / folder / "checkpoint.pt"
    return store.load()


READERS = {
    "model-1": load,
    "model-2-parts": load,
    "model-2-detection": load,
    "checkpoint-1": checkpoint_in,
    "scenes-1": prepared.PreparedScenes,
    "shapes-1": PreparedShapes,
    "frames-1": PreparedFrames,
    "result-1.json": Result.read,
    "result-2.json": Result.read,
    "repeats-1.json": read_repeats,
    "table-1.json": lambda path: tabulation.FORMAT.read_json(path, Table),
    "outbox-1.json": lambda path: outbox.FORMAT.read_json(path, Entry),
    "boxes-1.json": read_found,
    "category-1.json": lambda path: objects.CATEGORY_FORMAT.read_json(path, objects.Category),
}


def opened(name):
    return READERS[name](SPECIMENS / name)


def test_the_newest_version_of_every_format_has_a_specimen_and_a_section():
    source = "".join(path.read_text() for path in ROOT.glob("packages/**/*.py"))
    formats = re.findall(r'Format\("fullpoint-(\w+)", (?:version=)?(\d+)\)', source)
    headings = re.findall(r"(?m)^## .*", (ROOT / "docs/formats.md").read_text())
    assert len(formats) >= 7 and sorted(READERS) == sorted(path.name for path in SPECIMENS.iterdir())
    for name, version in [*formats, *((kind, prepared.VERSION) for kind in ("scenes", "shapes", "frames"))]:
        assert any(specimen.startswith(f"{name}-{version}") for specimen in READERS), name
        assert any(name in line and line.endswith(f"version {version}") for line in headings), name


@pytest.mark.parametrize("name", READERS)
def test_a_newer_version_is_refused_by_name(name, tmp_path):
    copy = shutil.copytree(SPECIMENS, tmp_path / "newer") / name
    marked = (
        copy if copy.is_file() else next(path for path in copy.iterdir() if path.suffix in (".json", ".pt"))
    )
    if marked.suffix == ".pt":
        torch.save(torch.load(marked) | {"version": 99}, marked)
    else:
        marked.write_text(json.dumps(json.loads(marked.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match=f"{re.escape(str(marked))} has format version 99"):
        READERS[name](copy)


def test_the_first_model_still_gives_the_first_result_on_the_first_scenes():
    model, result = opened("model-1"), opened("result-1.json")
    assert result.models == (model.card.training,) and result.scores.counts == {"points": 300}
    assert score(model, opened("scenes-1")) == result.scores


def test_the_first_checkpoint_fits_its_network_and_optimiser():
    model, checkpoint = opened("model-1"), opened("checkpoint-1")
    assert (checkpoint.step, checkpoint.position, int(checkpoint.guard["skipped"])) == (10, 10, 0)
    model.network.load_state_dict(checkpoint.network)
    optimizer = create_optimizer(model.network, model.card.training.experiment.recipe)
    optimizer.load_state_dict(checkpoint.optimizer)
    for weight in model.network.parameters():
        assert optimizer.state[weight]["momentum_buffer"].shape == weight.shape


def test_the_model_of_parts_still_gives_its_result_on_the_shapes():
    model, shapes = opened("model-2-parts"), opened("shapes-1")
    assert model.categories == {"Ball": (0, 1), "Disc": (2, 3)}
    assert score(model, shapes) == opened("result-2.json").scores
    ball = shapes.load(shapes.scenes[0])
    np.testing.assert_array_equal(ball.normals, ball.xyz)


def test_the_detector_still_finds_its_boxes():
    found = opened("model-2-detection").detect(fp.Cloud(room().xyz), threshold=0)
    boxes = opened("boxes-1.json").boxes
    assert len(boxes) == 9
    kept = [(*box.centre, *box.size, box.yaw) for box in boxes]
    np.testing.assert_allclose(np.sort(found.boxes, axis=0), np.sort(kept, axis=0), atol=0.05)


def test_the_frames_hold_what_the_camera_sees():
    frames = opened("frames-1")
    assert [(info.split, info.points) for info in frames.scenes] == [("train", 250), ("val", 240)]
    for info in frames.scenes:
        frame = frames.load(info)
        assert frame.camera.sees(frame.points[:, :3]).sum() == info.points and len(frame.boxes()[0])


def test_the_table_and_the_category_keep_their_figures():
    (row,) = opened("table-1.json").panels[0].rows
    assert (row.ours["miou"], row.paper["miou"]) == (opened("result-1.json").scores.figures["miou"], 72.2)
    category = opened("category-1.json")
    assert sum(category.probabilities.values()) == pytest.approx(1) and category.name == "Disc"


def test_the_waiting_entry_reaches_mlflow(mlflow_client):
    outbox.FOLDER.mkdir()
    shutil.copy(SPECIMENS / "outbox-1.json", outbox.FOLDER)
    assert outbox.Outbox(Store()).send_waiting() == 1
    (run,) = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("shapenetpart").experiment_id])
    assert opened("result-2.json").scores.figures.items() <= run.data.metrics.items()


@pytest.mark.parametrize("options", [{"widths": [8, 2**20]}, {"widths": [8, 2**70]}, {"depths": [10**9, 0]}])
def test_a_card_cannot_ask_for_more_than_its_weights_fill(options, tmp_path):
    card = shutil.copytree(SPECIMENS / "model-1", tmp_path / "model") / "model.json"
    content = json.loads(card.read_text())
    content["architecture"]["options"] |= options
    card.write_text(json.dumps(content))
    with pytest.raises(InputError, match="from another model"):
        fp.load(card.parent)
