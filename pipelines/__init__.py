"""One thin script per kind of stage in dvc.yaml. Each runs as `python -m pipelines.NAME`."""

from fullpoint.threads import share_cores, spare_the_collector

share_cores()
spare_the_collector()
