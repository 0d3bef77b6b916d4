"""Write one small file for each stage, with the settings and a digest of the code that it uses.

Stages depend on their file in place of params.yaml and the source, so an edit reruns only those that it
reaches. Hand-written lists of files and keys would be long, slow for DVC, and soon wrong.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fullpoint.digests import DECIDES_NOTHING, code_digest, looked_up, training_digest
from fullpoint.params import FILE, Params, read_params
from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_evaluation.published import FOLDER
from pipelines.stage import SNAPSHOT, run_stage


def snapshots(params: Params) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, source in params.data.items():
        data_set = DATA_SETS[key]
        sizes = {**params.stand_in(key), **data_set.layout}
        yield f"generate/{key}", {"sizes": sizes, "code": code_digest(data_set.generator)}
        reading = {"source": str(source), **data_set.arguments}
        yield f"prepare/{key}", {**reading, "code": code_digest(data_set.reader)}

    for run in params.runs:
        experiment = params.experiment(run)
        settings = experiment.flat_settings() | {"seed": params.seeds_of(run)}
        yield f"train/{run}", {**settings, "code": training_digest(experiment)}
        scoring = code_digest("pipelines.evaluate", *looked_up(experiment, "model", "scoring"))
        yield f"evaluate/{run}", {"precision": params.precision, "code": scoring}

    published = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("*.yaml"))))
    unseen = tuple(pattern for pattern in DECIDES_NOTHING if pattern != "fullpoint_evaluation.headings")
    code = code_digest("pipelines.pool", "pipelines.tabulate", without=unseen)
    yield "tables", {"published": published.hexdigest()[:16], "code": code}


def main() -> None:
    for name, snapshot in snapshots(read_params()):
        path = SNAPSHOT / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(snapshot, indent=2, sort_keys=True) + "\n")
    shutil.copyfile(Path(FILE), SNAPSHOT / FILE)


if __name__ == "__main__":
    run_stage(main)
