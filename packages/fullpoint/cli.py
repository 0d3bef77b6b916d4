"""The `fullpoint` command. Each subcommand imports its work when it runs, so that `--help` is quick."""

import logging
import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fullpoint.threads import share_cores, spare_the_collector
from fullpoint_core.errors import InputError, file_error_text

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)

score = typer.Typer(no_args_is_help=True, help="Score result files by a benchmark's own rules.")
app.add_typer(score, name="score")

ModelFolder = Annotated[Path, Argument(help="A model folder, from `train` or from a DVC stage.")]
LabelledScans = Annotated[Path, Argument(help="A folder of labelled scans, or one scan.")]
Labels = Annotated[str | None, Option(metavar="FIELD", help="The field that holds the true labels.")]
Names = Annotated[str | None, Option(metavar="LIST", help="Class names: 2=ground,6=building.")]
Units = Annotated[
    str | None, Option(metavar="UNIT", help="Of the coordinates: m, cm, mm, km, ft, us-ft or in.")
]
Force = Annotated[bool, Option("--force", help="Label scans that are unlike the training data.")]
Calibration = Annotated[
    Path | None,
    Option(
        metavar="PATH", help="KITTI's calibration file, or its folder.  [default: ../calib from the scan]"
    ),
]
Json = Annotated[bool, Option("--json", help="Print the scores as JSON.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fullpoint {version('fullpoint')}")
        raise typer.Exit


@app.callback()
def fullpoint(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
    network_file: Annotated[
        Path | None, Option(metavar="FILE", help="The Python file of a model's network, if it is your own.")
    ] = None,
) -> None:
    """Train on your own point clouds, label scans of any size, and look at the result."""
    if network_file:
        from fullpoint.networks import add_network

        add_network(network_file)


@app.command()
def train(
    folder: LabelledScans,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model to.")],
    val: Annotated[
        Path | None, Option(metavar="FOLDER", help="Scans to validate on, so none are held out.")
    ] = None,
    labels: Labels = None,
    minutes: Annotated[float | None, Option(help="The time for the whole command.  [default: 10]")] = None,
    steps: Annotated[int | None, Option(help="A number of steps, in place of --minutes.")] = None,
    names: Names = None,
    ignore: Annotated[
        str | None, Option(metavar="LIST", help="Classes to leave out, by code or name.")
    ] = None,
    inputs: Annotated[
        str | None,
        Option(metavar="LIST", help="Any of height, position, colour, and fields such as intensity."),
    ] = None,
    voxel_size: Annotated[float | None, Option(help="In metres. One point of each voxel is used.")] = None,
    crop_points: Annotated[int | None, Option(help="How many points the network sees at once.")] = None,
    network: Annotated[
        str | None,
        Option(metavar="NAME", help="fptransformer, point_transformer, pointnet2, fpconv or minkunet."),
    ] = None,
    size: Annotated[str | None, Option(metavar="NAME", help="small, the default on a CPU, or full.")] = None,
    start_from: Annotated[
        Path | None, Option(metavar="MODEL", help="Start from this model's weights.")
    ] = None,
    learning_rate: Annotated[float | None, Option(help="The peak rate.")] = None,
    seed: Annotated[int, Option(help="For the weights, the crops and the files held out.")] = 0,
    units: Units = None,
    device: Device = "auto",
) -> None:
    """Train a model on labelled scans. What you leave out is chosen from them."""
    wishes = dict(locals())
    started = time.monotonic()
    from fullpoint.scans.training import train_on_scans
    from fullpoint.scans.wishes import Wishes

    train_on_scans(Wishes(**wishes), started)


@app.command()
def predict(
    model: ModelFolder,
    scans: Annotated[list[Path], Argument(help="Scans, or folders of them.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE_OR_FOLDER",
            help="A .las, .laz, .ply, .pcd or .csv; for boxes a .json, or KITTI's .txt; or a folder.",
        ),
    ] = None,
    set_classification: Annotated[
        bool, Option("--set-classification", help="Also put the labels in the classification field.")
    ] = False,
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="Detectors: the least score of a box that is written.")
    ] = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help="Detectors: json, or kitti for the benchmark's text.")
    ] = None,
    calibration: Calibration = None,
    category: Annotated[
        str | None, Option(metavar="NAME", help="Models of parts: what kind of object the scans show.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace earlier outputs. Never another file.")
    ] = False,
    units: Units = None,
    force: Force = False,
    device: Device = "auto",
) -> None:
    """Label every point of scans. Models of other tasks give boxes, categories, normals or parts."""
    options = dict(locals())
    from fullpoint.scans.predicting import predict_files
    from fullpoint.scans.request import Request

    predict_files(Request(**options))


@app.command()
def evaluate(
    model: ModelFolder,
    folder: LabelledScans,
    json: Json = False,
    labels: Labels = None,
    units: Units = None,
    force: Force = False,
    device: Device = "auto",
) -> None:
    """Score a model on every point of labelled scans."""
    from fullpoint.models import load
    from fullpoint.scans.evaluation import check_labels_points, evaluate_files

    check_labels_points(model)
    evaluate_files(load(model, device=device), folder, as_json=json, labels=labels, units=units, force=force)


@score.command()
def kitti(
    labels: Annotated[Path, Argument(help="A folder of KITTI label files, such as training/label_2.")],
    results: Annotated[Path, Argument(help="A folder of result files with the same names.")],
    frames: Annotated[
        Path | None, Option(metavar="FILE", help="Score only the frames listed, such as in val.txt.")
    ] = None,
    json: Json = False,
) -> None:
    """2D, bird's-eye and 3D average precision, at 11 and 40 steps of recall."""
    from fullpoint.scans.kitti_scoring import score_folders

    score_folders(labels, results, frames=frames, as_json=json)


@app.command()
def view(
    scan: Annotated[Path, Argument(help="A scan, with or without predictions.")],
    out: Annotated[Path, Option(metavar="PAGE", help="The .html file to write.")],
    labels: Labels = None,
    model: Annotated[Path | None, Option(help="A model, whose class names the legend shows.")] = None,
    names: Names = None,
    boxes: Annotated[
        Path | None, Option(metavar="FILE", help="Boxes to draw: from `predict`, or KITTI labels.")
    ] = None,
    calibration: Calibration = None,
) -> None:
    """Write a page that shows a scan in any browser."""
    from fullpoint.scans.viewing import view_scan

    view_scan(scan, out, labels=labels, model=model, names=names, boxes=boxes, calibration=calibration)


@app.command()
def info(path: Annotated[Path, Argument(help="A scan, a folder of scans, or a model.")]) -> None:
    """Describe scans or a model."""
    from fullpoint.scans.description import describe

    describe(path)


@app.command()
def generate(
    folder: Annotated[Path, Argument(help="A new folder.")],
    rooms: Annotated[int, Option(min=1, help="How many to train on.")] = 16,
    spacing: Annotated[float, Option(help="Between points, in metres.")] = 0.05,
) -> None:
    """Write generated rooms as labelled scans, to try the other commands on."""
    from fullpoint.scans.examples import write_examples

    write_examples(folder, rooms, spacing)


@app.command()
def init(folder: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Write the benchmarks' DVC pipeline to a folder, to run it without a clone."""
    from fullpoint import project

    project.init(folder)


@app.command()
def plan(stages: Annotated[list[str], Argument(help="Of dvc.yaml, such as eval_s3dis_6fold.")]) -> None:
    """Check the data, time a few steps, and estimate the hours, memory and disk that stages will take."""
    from fullpoint import project

    project.run_script("plan", *stages)


@app.command()
def report() -> None:
    """Write results/report.html from whatever the pipeline in this folder has finished so far."""
    from fullpoint import project

    project.run_script("report")


@app.command()
def sync() -> None:
    """Send the tracking server what was kept in this folder while it was away."""
    from fullpoint.tracking.outbox import Outbox
    from fullpoint.tracking.store import Store

    store = Store()
    if not store.is_server:
        raise InputError("No tracking server is named. Set MLFLOW_TRACKING_URI as it was for the job.")
    print(f"Sent {Outbox(store).send_waiting()} entries. None is waiting.")


def main() -> None:
    share_cores()
    spare_the_collector()
    logging.getLogger("laspy").setLevel(logging.CRITICAL)  # it logs what it then raises
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {file_error_text(error)}")
