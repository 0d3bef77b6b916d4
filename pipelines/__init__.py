"""One thin script per kind of stage in dvc.yaml. Each runs as `python -m pipelines.NAME`."""

import os

# By default an idle OpenMP thread spins for milliseconds. Beside one other busy program, that makes training
# on two cores twenty times slower. The setting is read when torch is imported.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
