"""Run the CPU benchmarks, each in a process of its own. Measure while nothing else runs."""

import argparse
import subprocess
import sys

SUITES = (
    "geometry",
    "network",
    "classifiers",
    "convolution",
    "boxes",
    "detection",
    "data",
    "stages",
    "files",
    "scans",
)
TAKE_ROOMS = ("geometry", "network", "data", "stages")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default"
    )
    parser.add_argument("--s3dis", metavar="FOLDER", help="also measure on the largest real room in it")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}. Choose from {', '.join(SUITES)}.")
    for suite in options.suites or SUITES:
        print(f"\n# {suite}", flush=True)
        rooms = ["--s3dis", options.s3dis] if options.s3dis and suite in TAKE_ROOMS else []
        if status := subprocess.call([sys.executable, "-m", f"benchmarks.{suite}", *rooms]):
            sys.exit(status)


main()
