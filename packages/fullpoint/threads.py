"""How the command and the stages share a machine."""

import atexit
import gc
import os


def share_cores() -> None:
    """Call before torch is imported, which is when OpenMP reads the setting.

    By default an idle thread spins for milliseconds, and one other busy program then makes training on two
    cores twenty times slower. Spinning a tenth as long as here would cost 20% on an idle machine.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def spare_the_collector() -> None:
    """Call before the heavy imports. It takes 40% off a short job.

    torch, Lightning and MLflow leave a million lasting objects, which Python's collector would search again
    and again, and once more on the way out. Young garbage is collected as often as ever.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)
