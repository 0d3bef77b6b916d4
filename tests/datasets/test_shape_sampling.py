import pickle

import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import FOR_SHAPES
from fullpoint_datasets.perturbations import PERTURBATIONS, perturb
from fullpoint_datasets.prepared import PreparedScenes
from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeWriter
from fullpoint_datasets.shape_sampling import fixed_shape, training_shape, votes
from fullpoint_datasets.shapes import Shape, farthest_first

# 250 points of the plane x + 2y + 2z = 0, whose parts are their row numbers.
NORMAL = np.array([1, 2, 2], np.float32) / 3
XYZ = np.cross(np.random.default_rng(0).uniform(-0.5, 0.5, (250, 3)), NORMAL).astype(np.float32)
PLANE = Shape(XYZ, 1, np.tile(NORMAL, (250, 1)), np.arange(250))
SMALL = PLANE.take(np.arange(7))


@pytest.fixture
def store_of(tmp_path):
    def make(sampling, shapes=(SMALL, PLANE)):
        writer = ShapeWriter(tmp_path)
        writer.write((f"shape_{number}", "train", shape) for number, shape in enumerate(shapes))
        writer.finish(classes=["a", "b"], kind="partial", sampling=sampling)
        return PreparedShapes(tmp_path)

    return make


def draws(store, count=40, points=100, augmentations=()):
    generators = map(np.random.default_rng, range(count))
    return [
        training_shape(store, store.scenes[1], rng, points=points, augmentations=augmentations)
        for rng in generators
    ]


def test_a_store_gives_back_its_shapes_and_pickles_small(store_of):
    pickled = pickle.dumps(store_of("first"))
    store = pickle.loads(pickled)
    assert len(pickled) < 400
    assert [(scene.name, scene.points) for scene in store.scenes] == [("shape_0", 7), ("shape_1", 250)]
    for stored, written in zip(store.load(store.scenes[1]), PLANE, strict=True):
        assert np.array_equal(stored, written)


def test_the_fingerprint_follows_the_content(store_of):
    prints = [store_of(*x).fingerprint for x in [("first", [PLANE]), ("first", [PLANE]), ("random", [PLANE])]]
    prints.append(store_of("first", [PLANE._replace(normals=-PLANE.normals)]).fingerprint)
    assert prints[0] == prints[1] and len(set(prints)) == 3


def test_a_wrong_store_is_refused(store_of, tmp_path):
    with pytest.raises(InputError, match="Only one of shape_0 and shape_1 has normals"):
        store_of("first", [PLANE, PLANE._replace(normals=None)])
    store_of("first")
    with pytest.raises(InputError, match="lists no scenes"):
        PreparedScenes(tmp_path)
    np.save(tmp_path / "parts.npy", np.zeros(3, np.uint8))
    with pytest.raises(InputError, match="is damaged"):
        PreparedShapes(tmp_path)
    (tmp_path / "xyz.npy").write_bytes((tmp_path / "xyz.npy").read_bytes()[:-1])
    with pytest.raises(InputError, match=r"xyz\.npy is missing or damaged"):
        PreparedShapes(tmp_path)


def test_farthest_first_matches_a_loop():
    shapes = [PLANE.take(np.arange(count)) for count in (30, 5, 1)]
    for shape, result in zip(shapes, farthest_first(shapes, keep=20), strict=True):
        picks = [0]
        while len(picks) < min(20, len(shape.xyz)):
            picks.append(np.linalg.norm(shape.xyz[:, None] - shape.xyz[picks], axis=2).min(axis=1).argmax())
        assert result.parts.tolist() == picks


@pytest.mark.parametrize(
    ("sampling", "reach", "repeats"),
    [("first", 100, False), ("random", 250, False), ("replacement", 250, True)],
)
def test_training_draws_follow_the_protocol(store_of, sampling, reach, repeats):
    shapes = draws(store_of(sampling))
    assert {row for shape in shapes for row in shape.parts} == set(range(reach))
    assert {len(set(shape.parts)) < 100 for shape in shapes} == {repeats}
    assert len({shape.parts.tobytes() for shape in shapes}) == len(shapes)
    assert all(np.array_equal(shape.xyz, XYZ[shape.parts]) for shape in shapes)


def test_the_test_sample_is_fixed(store_of):
    for sampling in "first", "random":
        store = store_of(sampling)
        assert fixed_shape(store, store.scenes[1], points=64).parts.tolist() == list(range(64))
    store = store_of("replacement")
    once, again = (fixed_shape(store, store.scenes[1], points=64).parts for _ in range(2))
    assert np.array_equal(once, again) and once.max() > 200


def test_a_small_shape_repeats_its_points(store_of):
    store, rng = store_of("first"), np.random.default_rng(0)
    small = store.scenes[0]
    for shape in fixed_shape(store, small, points=14), training_shape(store, small, rng, points=14):
        assert np.bincount(shape.parts).tolist() == [2] * 7
    with pytest.raises(InputError, match="points is 0"):
        fixed_shape(store, small, points=0)


def test_votes_draw_from_a_few_more_points_and_stretch_all_but_the_first(store_of):
    store = store_of("first")
    views, again, other = (list(votes(store, store.scenes[1], points=128, seed=seed)) for seed in (0, 0, 1))
    assert len(views) == 10 and {len(set(view.parts)) for view in views} == {128}
    assert {row for view in views for row in view.parts} == set(range(150))  # as 1,200 is to 1,024
    scales = np.array([np.median(view.xyz / XYZ[view.parts], axis=0) for view in views])
    assert scales[0].tolist() == [1, 1, 1] and len(np.unique(scales[1:])) == 27
    assert 2 / 3 <= scales.min() < scales.max() <= 3 / 2
    assert np.array_equal(views[9].xyz, again[9].xyz) and not np.array_equal(views[9].xyz, other[9].xyz)


@pytest.mark.parametrize(
    ("name", "low", "high", "isotropic"), [("stretch", 2 / 3, 1.5, False), ("wide_scale", 0.6, 1.55, True)]
)
def test_scales(store_of, name, low, high, isotropic):
    shapes = draws(store_of("first"), 300, 2, [name])
    scales = np.array([shape.xyz / XYZ[shape.parts] for shape in shapes])
    np.testing.assert_allclose(scales[:, 0], scales[:, 1], rtol=1e-5)
    assert (scales.min(), scales.max()) == pytest.approx((low, high), abs=0.02)
    assert (np.ptp(scales, axis=2).max() < 1e-5) == isotropic


def test_shift_moves_the_whole_and_jitter_each_point(store_of):
    store = store_of("first")
    shifts, noise = (
        np.array([s.xyz - XYZ[s.parts] for s in draws(store, 100, 100, [name])])
        for name in ("shift", "jitter")
    )
    assert np.ptp(shifts, axis=1).max() < 1e-6
    assert (shifts.min(), shifts.max()) == pytest.approx((-0.2, 0.2), abs=0.01)
    assert noise.std(axis=1).mean() == pytest.approx(0.01, rel=0.03)


def test_dropout_overwrites_whole_rows_with_the_first(store_of):
    shapes = draws(store_of("first"), 200, 250, ["point_dropout"])
    shares = [np.mean(shape.parts == shape.parts[0]) for shape in shapes]
    assert np.mean(shares) == pytest.approx(0.875 / 2, abs=0.04) and max(shares) < 0.93
    assert all(np.array_equal(shape.xyz, XYZ[shape.parts]) for shape in shapes)


def test_normals_stay_square_to_the_surface(store_of):
    for shape in draws(
        store_of("random"), augmentations=[name for name in FOR_SHAPES if "jitter" not in name]
    ):
        assert (shape.xyz.dtype, shape.normals.dtype) == (np.float32, np.float32)
        assert np.abs(((shape.xyz - shape.xyz[0]) * shape.normals).sum(axis=1)).max() < 1e-5
        assert np.linalg.norm(shape.normals, axis=1) == pytest.approx(1, abs=1e-5)
        assert shape.normals[0, 2] > 0  # nothing turns a shape over


def test_shapes_have_no_colour_to_change(store_of):
    with pytest.raises(InputError, match=r"no augmentation 'colour_shift'.*point_dropout"):
        draws(store_of("first"), augmentations=["colour_shift"])


def test_the_seven_perturbations():
    results = {name: perturb(name, XYZ, np.random.default_rng(0)) for name in PERTURBATIONS}
    assert {result.pos.dtype for result in results.values()} == {np.dtype(np.float32)}
    pos, rows = results.pop("permuted")
    assert np.array_equal(pos, XYZ[rows]) and rows.tolist() != sorted(rows) == list(range(250))
    assert (results.pop("jittered").pos - XYZ).std() == pytest.approx(0.01, rel=0.1)
    expected = {
        "plain": XYZ,
        "shifted_up": XYZ + 0.2,
        "shifted_down": XYZ - 0.2,
        "shrunk": 0.8 * XYZ,
        "grown": 1.2 * XYZ,
    }
    np.testing.assert_equal({name: result.pos for name, result in results.items()}, expected)
    with pytest.raises(InputError, match="no perturbation 'bent'"):
        perturb("bent", XYZ, np.random.default_rng(0))
