import h5py
import numpy as np
import pytest

from fullpoint_datasets import modelnet40, scanobjectnn, shapenetpart
from fullpoint_datasets.generated.objects import objects
from fullpoint_datasets.generated.solids import Solid, sample


@pytest.mark.parametrize(
    ("form", "taper"), [("box", 1), ("ball", 1), ("tube", 1), ("tube", 0.3), ("tube", 2)]
)
def test_normals_are_those_of_the_surface(form, taper):
    """A convex surface lies wholly behind the tangent plane of each of its points."""
    xyz, _, normals, _ = sample([Solid(form, 1, 2, 0, 3, taper=taper)], 0, 500, np.random.default_rng(0))
    assert np.einsum("ijk,ik->ij", xyz[None] - xyz[:, None], normals).max() < 1e-9
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("data_set", [modelnet40, scanobjectnn, shapenetpart])
def test_the_classes_can_be_told_apart(data_set):
    def describe(numbers):
        shapes = [shape for _, shape, _ in objects(data_set.CLASSES, numbers, 256, seed=0)]
        counts = [np.histogramdd(s.xyz / np.abs(s.xyz).max(), 5, [(-1, 1)] * 3)[0].ravel() for s in shapes]
        return np.sqrt(counts), np.array([shape.category for shape in shapes])

    (known, labels), (new, truth) = describe(range(6)), describe(range(6, 8))
    nearest = np.linalg.norm(new[:, None] - known, axis=2).argmin(axis=1)
    assert np.mean(labels[nearest] == truth) > 0.75


def test_every_shape_has_all_its_parts(stand_in):
    _, store = stand_in("shapenetpart")
    for scene in store.scenes:
        assert set(store.load(scene).parts) == set(store.parts[scene.category])


def test_both_layouts_of_modelnet40_hold_the_same_upright_shapes(stand_in):
    bottles = []
    for key in "modelnet40", "modelnet40_normals":
        _, store = stand_in(key)
        bottles.append(store.load(next(scene for scene in store.scenes if scene.category == 5)).xyz)
    np.testing.assert_allclose(*bottles, atol=1e-5)
    assert np.ptp(bottles[0], axis=0).argmax() == 2


def test_only_one_variant_of_scanobjectnn_has_background(stand_in):
    shares = []
    for folder in "main_split", "main_split_nobg":
        with h5py.File(stand_in("scanobjectnn")[0] / folder / scanobjectnn.FILE_NAMES["test"]) as file:
            shares.append(np.mean(file["mask"][:] == -1))
    assert 0.1 < shares[0] < 0.4 and shares[1] == 0
