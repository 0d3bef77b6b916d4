"""How the command and the stages share a machine."""

import os


def share_cores() -> None:
    """Call before torch is imported, which is when OpenMP reads the setting.

    By default an idle thread spins for milliseconds, and one other busy program then makes training on two
    cores twenty times slower. Spinning a tenth as long as here would cost 20% on an idle machine.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
