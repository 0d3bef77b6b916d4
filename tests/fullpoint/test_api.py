import subprocess
import sys

import pytest

import fullpoint as fp


def test_importing_fullpoint_loads_no_large_library():
    code = (
        "import sys, fullpoint; print(sorted({'numpy', 'torch', 'mlflow', 'lightning'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_prediction_needs_neither_lightning_nor_mlflow():
    code = "import sys; from fullpoint import load; print({'dvc', 'mlflow', 'lightning'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", fp.__all__)
def test_public_names_resolve(name):
    assert getattr(fp, name).__name__ == name
    assert name in dir(fp)


def test_other_names_do_not():
    assert not hasattr(fp, "no_such_name")
