"""One thin script per kind of stage in dvc.yaml. Each runs as `python -m pipelines.NAME`."""
