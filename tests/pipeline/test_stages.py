"""The stage scripts, without DVC, on a task other than segmentation."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from fullpoint.repeats import read_repeats
from fullpoint_core.errors import InputError
from pipelines import evaluate, generate, prepare, snapshot, stage, survey, tabulate, train

ROOT = Path(__file__).parents[2]
RUN = "mlmspt_baseline"


@pytest.fixture
def write_params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    smoke = {"budget": "smoke", "data": {key: f"data/generated/{key}" for key in params["data"]}}

    def write(**changes):
        Path("params.yaml").write_text(yaml.safe_dump(params | smoke | changes))
        return params

    return write


def test_from_a_stand_in_to_a_table_of_ones_own(write_params, capsys):
    write_params()
    deps = [f"out/${{budget}}/{RUN}/{stem}.json" for stem in ("result", "voting")]
    Path("dvc.yaml").write_text(yaml.safe_dump({"stages": {"mine": {"deps": deps}}}))
    for script in generate, survey, prepare:
        script.main("modelnet40")
    train.main(RUN)
    evaluate.main(RUN)
    evaluate.main(RUN, "voting")
    tabulate.main("mine")

    plain, voted = (json.loads(Path(path.replace("${budget}", "smoke")).read_text()) for path in deps)
    table = json.loads(Path("results/mine.json").read_text())
    assert (plain["shapes"], table["data"], table["budget"]) == (40, "generated", "smoke")
    assert [table["runs"][RUN][key] for key in ("oa", "oa_voting")] == [plain["oa"], voted["oa_voting"]]
    assert "GENERATED DATA" in capsys.readouterr().out
    with pytest.raises(InputError, match="no stage yours"):
        tabulate.main("yours")


def test_a_further_seed_trains_only_itself(write_params, capsys):
    write_params(seeds=[3])
    for script in generate, survey, prepare:
        script.main("modelnet40")
    train.main(RUN)
    folder = stage.model_folder("smoke", RUN)
    first = (folder / "model.safetensors").read_bytes()
    shutil.rmtree(folder)  # as DVC does
    capsys.readouterr()

    write_params(seeds=[3, 4])
    train.main(RUN)
    evaluate.main(RUN)
    assert capsys.readouterr().out.count("Found the finished model") == 1
    assert (folder / "model.safetensors").read_bytes() == first
    assert (folder / "seed_4/model.safetensors").read_bytes() != first
    assert [result.seed for result in read_repeats(stage.result_file("smoke", RUN))] == [3, 4]
    write_params(seeds=[3, 3])
    with pytest.raises(InputError, match="count one model twice"):
        train.main(RUN)


def test_under_dvc_an_edit_waits_for_the_next_snapshot(write_params, monkeypatch):
    write_params()
    snapshot.main()
    write_params(precision="float32")
    assert stage.planned_params().precision == "float32"
    monkeypatch.setenv("DVC_STAGE", f"train@{RUN}")
    assert stage.planned_params().precision == "auto"


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"rooms_per_area": 1, "spaceing": 0.2}, "generated.s3dis.smoke.spaceing. Did you mean spacing?"),
        ({"rooms_per_area": 1}, "generated.s3dis.smoke.spacing is missing"),
        (
            {"rooms_per_area": 1.5, "spacing": 0.2},
            "generated.s3dis.smoke.rooms_per_area, should be a valid integer",
        ),
    ],
)
def test_a_slip_in_a_stand_ins_size_is_named(write_params, sizes, message):
    write_params(generated=write_params()["generated"] | {"s3dis": {"smoke": sizes}})
    with pytest.raises(InputError) as error:
        generate.main("s3dis")
    assert message in str(error.value)
