"""What a tracking server could not take waits on disk, in order, so that training never depends on it."""

import os
import sys
import time
from pathlib import Path

from filelock import FileLock

from fullpoint.documents import Format
from fullpoint.tracking.store import Entry, Store, StoreError
from fullpoint_core.errors import InputError

FORMAT = Format("fullpoint-outbox", version=1)
FOLDER = Path("mlflow-outbox")
SECONDS_BETWEEN_TRIES = 300  # each may take a timeout


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._failed_at: float | None = None

    def add(self, entry: Entry) -> None:
        resting = self._failed_at is not None and time.monotonic() - self._failed_at < SECONDS_BETWEEN_TRIES
        if entry.status or not resting:  # a run's end always gets a try
            try:
                self.send_waiting()
                self._store.add(entry)
                self._failed_at = None
                return
            except StoreError as error:
                if self._failed_at is None:
                    print(
                        f"warning: the tracking server does not take the record ({error.reason}). It waits "
                        f"in {FOLDER}/ until a later try, the next job or `fullpoint sync` sends it.",
                        file=sys.stderr,
                    )
                self._failed_at = time.monotonic()
        FORMAT.write_json(FOLDER / f"{time.time_ns():020}-{os.getpid()}.json", entry)

    def send_waiting(self) -> int:
        """How many entries were sent. One that the server can never take is set aside, by its name."""
        if not any(FOLDER.glob("*.json")):
            return 0
        sent = 0
        with FileLock(FOLDER / "lock"):
            for path in sorted(FOLDER.glob("*.json")):
                try:
                    self._store.add(FORMAT.read_json(path, Entry))
                except InputError as error:
                    if isinstance(error, StoreError) and not error.refused:
                        raise
                    kept = path.replace(path.with_suffix(".refused"))
                    print(
                        f"warning: {kept} was set aside: {getattr(error, 'reason', error)}", file=sys.stderr
                    )
                else:
                    path.unlink()
                    sent += 1
        return sent
