from pathlib import Path

import grimp
import pytest

from fullpoint import digests
from fullpoint.digests import DECIDES_NO_WEIGHTS, code_digest, modules_used_by, training_modules
from fullpoint.params import read_params

ROOT = Path(__file__).parents[2]

JOB = '''\
"""A job."""
from typing import TYPE_CHECKING
from fullpoint_toy import (
    layer as renamed,  # a module
)
if TYPE_CHECKING:
    from fullpoint_toy.hints import Hint
ENGINE = "fullpoint_toy.engine"
def run():
    """Run it."""
    from fullpoint_toy.late import late
    import fullpoint_toy.gpu_kernels
'''
OTHERS = ("layer", "hints", "engine", "late", "gpu_kernels", "unused")


def forget():
    for function in vars(digests).values():
        getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def digest_with(tmp_path, monkeypatch):
    (tmp_path / "fullpoint_toy").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def digest_with(**changes):
        for name, text in ({"__init__": "", "job": JOB} | dict.fromkeys(OTHERS, "x = 1\n") | changes).items():
            (tmp_path / "fullpoint_toy" / f"{name}.py").write_text(text)
        forget()
        return code_digest("fullpoint_toy.job")

    return digest_with


def test_a_digest_follows_the_code_that_can_run_and_no_other(digest_with):
    first = digest_with()
    changing = {name for name in OTHERS if digest_with(**{name: "x = 2\n"}) != first}
    assert changing == {"layer", "engine", "late"}


def test_comments_docstrings_and_layout_change_nothing(digest_with):
    first = digest_with()
    assert digest_with(job=JOB.replace("Run it.", "Go.").replace("A job.", "The job.")) == first
    assert digest_with(layer='"""Layers."""\n\n\nx = (\n    1  # one\n)\n') == first
    assert digest_with(job=JOB.replace("def run", "def walk")) != first


def test_every_import_that_grimp_finds_is_followed():
    packages = [path.parent.name for path in ROOT.glob("packages/*/__init__.py")]
    graph = grimp.build_graph("pipelines", *packages, exclude_type_checking_imports=True, cache_dir=None)
    for module in graph.modules:
        assert graph.find_upstream_modules(module) <= modules_used_by(module, without=())


def test_training_depends_on_its_own_task_and_network_alone():
    params = read_params(ROOT / "params.yaml")

    def used(run):
        modules = modules_used_by(*training_modules(params.experiment(run)), without=DECIDES_NO_WEIGHTS)
        return " ".join(modules)

    for word in "networks.transformer", "cpu.attention", "tasks.rooms", "augmentation", "optimizers":
        assert word in used("s3dis_area5")
    for word in (
        "detection",
        "sparse",
        "mlmspt",
        "shape",
        "kitti",
        "gpu",
        "evaluation",
        "progress",
        "tracking",
    ):
        assert word not in used("s3dis_area5")
    assert "networks.transformer" not in used("modelnet40_mlmspt")


@pytest.mark.parametrize(
    ("run", "kernels"),
    [
        ("s3dis_area5", {"attention", "attention_gradients", "pooling"}),
        ("modelnet40_fpconv", {"abstraction", "blending", "gates"}),
        ("modelnet40_mlmspt", set()),
        ("votenet_pointnet2", {"abstraction", "attention", "attention_gradients", "pooling"}),
    ],
)
def test_training_depends_on_the_kernels_of_its_own_family(run, kernels):
    shared = {"farthest", "index", "linear", "norm", "simd"}
    others = {"abstraction", "attention", "attention_gradients", "blending", "gates", "pooling"}
    experiment = read_params(ROOT / "params.yaml").experiment(run)
    used = modules_used_by(*training_modules(experiment), without=DECIDES_NO_WEIGHTS)
    assert {
        name for name in shared | others if f"fullpoint_core.kernels.cpu.{name}" in used
    } == shared | kernels
