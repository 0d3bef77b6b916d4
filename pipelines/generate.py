"""Write generated rooms in the layout of S3DIS."""

from fullpoint.params import read_params
from fullpoint_datasets.generated.rooms import generate
from pipelines.stage import GENERATED_S3DIS, run_stage


def main() -> None:
    params = read_params()
    rooms = params.generated[params.budget].s3dis
    generate(GENERATED_S3DIS, rooms.rooms_per_area, rooms.spacing, rooms.seed)


if __name__ == "__main__":
    run_stage(main)
