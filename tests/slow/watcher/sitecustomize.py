"""Python runs this first in every process of a watched job. $WATCH holds the orders, as JSON.

It notes how long each phase takes and every address that is used, and sends a signal in the phase ordered.
"""

import functools
import itertools
import json
import os
import sys
import threading
import time
from importlib.machinery import PathFinder
from pathlib import Path

ORDERS = json.loads(os.environ["WATCH"])
PHASES = {
    "fullpoint_datasets.generated.rooms": {"generate": "generating"},
    "fullpoint_datasets.s3dis": {"prepare": "preparing"},
    "fullpoint.scans.preparation": {"prepare": "preparing"},
    "mlflow.store.db.utils": {"_initialize_tables": "making the database"},
    "fullpoint.tracking.store": {"Store.add": "tracking"},
    "fullpoint.training.batches": {"TrainingCrops.__getitem__": "drawing"},
    "lightning.pytorch.loops.optimization.automatic": {"_AutomaticOptimization.run": "training"},
    "fullpoint.training.checkpoints": {
        "CheckpointStore.save": "checkpointing",
        "CheckpointStore.finish": "saving the model",
        "CheckpointStore.hand_over": "handing over",
    },
    "dvc.stage": {"Stage.commit": "caching"},
    "fullpoint.scoring": {"score": "scoring"},
}
SETTINGS = {"fullpoint.training.loop": {"SECONDS_BETWEEN_CHECKPOINTS": 0}}
if "workers" in ORDERS:
    SETTINGS["fullpoint.training.batches"] = {"default_workers": lambda device: ORDERS["workers"]}
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")

open_phases = []


def note(**event):
    with Path(ORDERS["log"]).open("a") as log:
        log.write(json.dumps(event) + "\n")


def strike(late):
    note(struck=open_phases[-1], late=late)
    os.kill(0 if ORDERS.get("group") else os.getpid(), ORDERS["signal"])


def watched(function, phase):
    numbers = itertools.count()

    @functools.wraps(function)
    def call(*arguments, **options):
        open_phases.append(phase)
        number, start, timer = next(numbers), time.monotonic(), None
        is_victim = ORDERS.get("rank") in (None, os.getenv("RANK"))
        if phase == ORDERS.get("phase") and number in ORDERS["calls"] and is_victim:
            if "delay" in ORDERS:
                sys.setswitchinterval(1e-5)
                (timer := threading.Timer(ORDERS["delay"], strike, [False])).start()
            else:
                strike(late=False)
        try:
            return function(*arguments, **options)
        finally:
            if timer:
                strike(late=True)  # the phase was quicker than the last time
            note(phase=open_phases.pop(), seconds=time.monotonic() - start)

    return call


class Watcher:
    """Changes modules as they are imported."""

    def find_spec(self, name, path, target=None):
        if name not in PHASES | SETTINGS:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_watch(module):
            execute(module)
            vars(module).update(SETTINGS.get(name, {}))
            for place, phase in PHASES.get(name, {}).items():
                *outer, last = place.split(".")
                owner = functools.reduce(getattr, outer, module)
                setattr(owner, last, watched(getattr(owner, last), phase))

        spec.loader.exec_module = execute_and_watch
        return spec


def note_addresses(event, arguments):
    if event in LOOKUPS:
        note(address=arguments[0], by=event)
    elif event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        note(address=arguments[1][0], by=event)


sys.meta_path.insert(0, Watcher())
sys.addaudithook(note_addresses)
