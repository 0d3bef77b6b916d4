"""What every data set promises."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS

KEYS = [key for key in DATA_SETS if key != "kitti"]  # whose frames have tests of their own
every_key = pytest.mark.parametrize("key", KEYS)


@every_key
def test_a_stand_in_has_every_class_in_every_split(stand_in, key):
    data_set = DATA_SETS[key]
    store = data_set.open(stand_in(key)[1].folder)
    assert (store.kind, store.classes, store.notes) == ("generated", data_set.classes, ())
    for split in data_set.splits:
        loaded = [store.load(scene) for scene in store.scenes if scene.split == split]
        labels = np.hstack(
            [x.fields["label"] if "segmentation" in data_set.tasks else x.category for x in loaded]
        )
        assert set(labels) - {-1} == set(range(len(store.classes)))


@every_key
def test_the_listed_files_are_all_that_prepare_needs(stand_in, key, tmp_path):
    raw, store = stand_in(key)
    for path in DATA_SETS[key].files(raw):
        copy = tmp_path / "raw" / path.relative_to(raw)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    assert DATA_SETS[key].prepare(tmp_path / "raw", tmp_path / "out").fingerprint == store.fingerprint


@every_key
def test_an_unmarked_small_copy_is_partial(copy_of, key, tmp_path):
    (raw := copy_of(key)).joinpath("GENERATED.txt").unlink()
    assert DATA_SETS[key].prepare(raw, tmp_path / "out").kind == "partial"


@every_key
def test_a_wrong_source_is_named(stand_in, key, tmp_path):
    (tmp_path / "other" / "empty").mkdir(parents=True)
    (tmp_path / "other" / "notes.rar").touch()
    shutil.make_archive(tmp_path / "wrong", "zip", tmp_path / "other")
    for source, message in [
        (tmp_path / "nowhere", "nowhere does not exist"),
        (tmp_path / "other" / "empty", "empty is not the folder that holds .* see docs/data.md"),
        (tmp_path / "other" / "notes.rar", r"notes\.rar is a file, and no archive"),
        (tmp_path / "wrong.zip", r"wrong\.zip does not contain the folder that holds"),
        (stand_in(key)[0].parent, r"Did you mean .*raw\?"),
    ]:
        with pytest.raises(InputError, match=message):
            DATA_SETS[key].check(source)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("scannet", "scannetv2_val.txt"),
        ("scannet", "scannetv2-labels.combined.tsv"),
        ("scannet", "scans/scene0001_00/scene0001_00_vh_clean_2.labels.ply"),
        ("scannet", "scans/scene0001_00/scene0001_00.txt"),
        ("modelnet40", "ply_data_test0.h5"),
        ("modelnet40_normals", "modelnet40_train.txt"),
        ("scanobjectnn_nobg", "main_split_nobg/test_objectdataset_augmentedrot_scale75.h5"),
        ("shapenetpart", "train_test_split/shuffled_val_file_list.json"),
    ],
)
def test_a_missing_file_is_named(copy_of, key, name):
    (raw := copy_of(key)).joinpath(name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        DATA_SETS[key].check(raw)


@pytest.mark.parametrize("key", ["scannet", "modelnet40", "scanobjectnn", "shapenetpart"])
def test_generating_repeats_itself_and_spares_real_data(key, tmp_path, contents):
    sizes = (
        {"train": 1, "val": 1, "spacing": 0.3} if key == "scannet" else {"train": 1, "test": 1, "points": 32}
    )
    written = []
    for seed in (0, 0, 1):
        DATA_SETS[key].generate(tmp_path, **sizes, seed=seed)
        written.append(
            {path: data for path, data in contents(tmp_path).items() if path.name != "GENERATED.txt"}
        )
    assert written[0] == written[1] != written[2]
    (tmp_path / "real.h5").write_text("kept")
    with pytest.raises(InputError, match=r"did not write, such as real\.h5"):
        DATA_SETS[key].generate(tmp_path, **sizes)
    with pytest.raises(InputError, match="train is 0"):
        DATA_SETS[key].generate(tmp_path / "new", **sizes | {"train": 0})


def test_checking_needs_the_standard_library_only(stand_in):
    sources = {key: str(stand_in(key)[0]) for key in KEYS}
    script = f"""
import sys
from fullpoint_datasets.catalogue import DATA_SETS
for key, source in {sources}.items():
    DATA_SETS[key].check(source)
assert "numpy" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
