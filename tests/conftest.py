"""Settings for every test."""

import os

# The GPU suite also runs where only torch and pytest are installed.
try:
    from hypothesis import settings
except ImportError:
    pass
else:
    settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
    settings.load_profile("repeatable")

os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # as in the pipeline: bear a busy machine
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)  # tests never write to a developer's own server
