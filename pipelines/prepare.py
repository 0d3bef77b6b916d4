"""Turn the raw S3DIS text into memory-mapped scenes."""

from fullpoint.params import read_params
from fullpoint_datasets import s3dis
from pipelines.stage import prepared_folder, run_stage


def main() -> None:
    data = s3dis.prepare(read_params().data.s3dis, prepared_folder("s3dis"))
    points = sum(scene.points for scene in data.scenes)
    print(f"Prepared {len(data.scenes)} rooms with {points:,} points ({data.kind} data).")


if __name__ == "__main__":
    run_stage(main)
