import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets import s3dis
from fullpoint_datasets.generated.floor_plans import ROOM_TYPES
from fullpoint_datasets.generated.rooms import MAX_SPACING, generate, scan_room
from fullpoint_datasets.generated.scanner import RANGE_NOISE, Box, scan


@pytest.mark.parametrize("seed", [0, 1])
def test_one_sparse_room_an_area_shows_every_class(tmp_path, seed):
    generate(tmp_path / "raw", rooms_per_area=1, spacing=MAX_SPACING, seed=seed)
    store = s3dis.prepare(tmp_path / "raw", tmp_path / "prepared")
    assert (store.kind, store.notes) == ("generated", ())
    assert [scene.split for scene in store.scenes] == list(s3dis.AREAS)
    for scene in store.scenes:
        assert set(store.load(scene).fields["label"]) == set(range(13))


def test_a_seed_decides_every_byte(tmp_path, contents):
    generate(tmp_path / "a", 1, 0.3, seed=0)
    generate(tmp_path / "b", 2, 0.3, seed=1)
    room = "Area_1/office_1/office_1.txt"
    assert (tmp_path / "a" / room).read_bytes() != (tmp_path / "b" / room).read_bytes()
    generate(tmp_path / "b", 1, 0.3, seed=0)  # which also replaces its own earlier output
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("generated_first", [False, True])
def test_other_peoples_files_are_never_replaced(tmp_path, contents, generated_first):
    if generated_first:
        generate(tmp_path, 1, 0.3)
    (tmp_path / "Area_1").mkdir(exist_ok=True)
    (tmp_path / "Area_1" / "mine.txt").write_text("precious")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"did not write, such as Area_1/mine\.txt"):
        generate(tmp_path, 1, 0.3)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("rooms", "spacing", "message"), [(0, 0.1, "at least 1"), (1, 0, "metres"), (1, 4, "metres")]
)
def test_impossible_sizes_are_refused(tmp_path, rooms, spacing, message):
    with pytest.raises(InputError, match=message):
        generate(tmp_path, rooms, spacing)


def test_colour_does_not_give_the_class_away():
    rng = np.random.default_rng(0)
    items = [item for kind in list(ROOM_TYPES) * 16 for item in scan_room(kind, 0.25, rng)]
    colours = np.array([item.colours[0] for item in items], float)
    labels = np.array([s3dis.CLASSES.index(item.name) for item in items])
    distances = np.square(colours[:, None] - colours).sum(axis=2) + np.diag(np.full(len(items), np.inf))
    guesses = labels[distances.argmin(axis=1)]  # the class of the other object that is nearest in colour
    mean_accuracy = np.mean([np.mean(guesses[labels == label] == label) for label in range(13)])
    assert mean_accuracy < 1 / 13 + 0.03


def test_a_table_casts_a_shadow_that_a_second_station_fills():
    floor, table = Box(0, 0, -0.5, 4, 4, 1, 0), Box(0, 0, 0.995, 1, 0.5, 0.01, np.pi / 2)

    def floor_points(*stations):
        xyz, box = scan([floor, table], np.array(stations, float), 0.02, np.random.default_rng(0))
        return xyz[box == 0]

    def in_shadow(xyz, margin):  # from twice the table's height, its shadow is twice its size
        return np.count_nonzero((np.abs(xyz[:, :2]) < np.array([0.5, 1.0]) + margin).all(axis=1))

    seen = floor_points((0, 0, 2))
    assert in_shadow(seen, -0.02) == 0 < in_shadow(seen, 0.02)
    assert len(seen) == pytest.approx((16 - 2) / 0.02**2, rel=0.02)
    assert 0.5 * RANGE_NOISE < seen[:, 2].std() < RANGE_NOISE
    assert len(floor_points((0, 0, 2), (1.9, 0, 0.5))) == pytest.approx(16 / 0.02**2, rel=0.02)
