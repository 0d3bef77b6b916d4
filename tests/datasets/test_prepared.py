import pickle

import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.prepared import MANIFEST, PreparedScenes, write_manifest, write_scene


def stored(folder, cloud, classes=("a", "b")):
    write_manifest(folder, [write_scene(folder, "scan", "train", cloud)], classes=classes, kind="partial")
    return PreparedScenes(folder)


def test_georeferenced_points_and_any_fields_come_back(tmp_path):
    xyz = [[500000.01, 4485513.72, 12.0], [500900.02, 4485513.73, 13.0], [500000.0, 4484600.0, 0.0]]
    fields = {"label": np.array([1, IGNORE, 0]), "odd/name": np.eye(3, dtype=np.float32)}
    store = stored(tmp_path, Cloud(xyz, None, fields))
    cloud = store.load(store.scenes[0])
    np.testing.assert_allclose(cloud.xyz, xyz, atol=1e-4, rtol=0)
    assert cloud.rgb is None
    np.testing.assert_equal(cloud.fields, fields)


def test_a_scene_too_wide_for_float32_is_refused(tmp_path):
    with pytest.raises(InputError, match="stray points"):
        stored(tmp_path, Cloud([[0, 0, 0], [583_000.01, 4_485_513.72, 12]]))


def test_every_8_bit_colour_is_kept_exactly(tmp_path):
    rgb = np.repeat(np.arange(256, dtype=np.float32) / 255, 3).reshape(256, 3)
    store = stored(tmp_path, Cloud(np.zeros((256, 3)), rgb))
    np.testing.assert_array_equal(store.load(store.scenes[0]).rgb, rgb, strict=True)


def test_a_pickled_store_carries_no_points(tmp_path):
    store = stored(tmp_path, Cloud(np.ones((50_000, 3))))
    store.load(store.scenes[0])
    assert len(pickle.dumps(store)) < 2000
    assert len(pickle.loads(pickle.dumps(store)).load(store.scenes[0])) == 50_000


def test_the_fingerprint_follows_the_content(tmp_path):
    def fingerprint(name, x=0.0, red=0.0, label=0, classes=("a", "b")):
        cloud = Cloud([[x, 0, 0]], [[red, 0, 0]], {"label": np.array([label])})
        return stored(tmp_path / name, cloud, classes).fingerprint

    assert fingerprint("one") == fingerprint("same")
    others = (
        fingerprint("x", x=1),
        fingerprint("r", red=1),
        fingerprint("l", label=1),
        fingerprint("c", classes="ba"),
    )
    assert len({fingerprint("first"), *others}) == 5


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (None, "no prepared scenes"),
        ("{", "damaged"),
        ('{"version": 1}', "damaged"),
        ('{"version": 9}', "version 9"),
    ],
)
def test_a_folder_that_is_not_a_store_is_refused(tmp_path, manifest, message):
    if manifest:
        (tmp_path / MANIFEST).write_text(manifest)
    with pytest.raises(InputError, match=message):
        PreparedScenes(tmp_path)


def test_a_truncated_array_is_named(tmp_path):
    store = stored(tmp_path, Cloud(np.ones((100, 3))))
    path = tmp_path / "scan" / "xyz.npy"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"xyz\.npy is missing or damaged"):
        store.load(store.scenes[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((4, 2)),), "xyz has shape"),
        ((np.zeros((4, 3)), np.zeros((3, 3))), "rgb has shape"),
        ((np.zeros((4, 3)), np.full((4, 3), 255)), "Scale it to 0..1"),
        ((np.zeros((4, 3)), None, {"label": np.zeros(3)}), "'label' has 3 values"),
    ],
)
def test_an_inconsistent_cloud_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Cloud(*arguments)


def test_an_edited_manifest_cannot_keep_its_fingerprint(tmp_path):
    stored(tmp_path, Cloud(np.ones((100, 3))))
    (tmp_path / MANIFEST).write_text((tmp_path / MANIFEST).read_text().replace('"train"', '"test"'))
    with pytest.raises(InputError, match="damaged"):
        PreparedScenes(tmp_path)
