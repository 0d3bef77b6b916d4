"""Turn the raw files of one of the data keys in params.yaml into memory-mapped arrays."""

from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.stage import planned_params, prepared_folder, run_stage


def main(key: str) -> None:
    data = DATA_SETS[key].prepare(planned_params().data[key], prepared_folder(key))
    points = sum(scene.points for scene in data.scenes)
    print(f"Prepared {len(data.scenes):,} {data.content} with {points:,} points ({data.kind} data).")


if __name__ == "__main__":
    run_stage(main)
