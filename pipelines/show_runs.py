"""Wait for `./run mlflow ui` to start, then point at the runs. MLflow's own address opens on other pages."""

import argparse
import os
import socket
import sys
import time
import webbrowser

# Experiment 1 is the first that a store was given. `fullpoint.tracking` saves the view called scores.
PAGE = "#/experiments/1/runs?workflowType=machine_learning&viewStateShareKey=scores"
PATIENCE_SECONDS = 60


def is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--port", "-p", type=int, default=os.environ.get("MLFLOW_PORT", "5000"))
    port = parser.parse_known_args()[0].port
    server, deadline = os.getppid(), time.monotonic() + PATIENCE_SECONDS
    while not is_listening(port):
        if os.getppid() != server or time.monotonic() > deadline:
            return
        time.sleep(0.3)

    address = f"http://127.0.0.1:{port}/{PAGE}"
    print(f"\nThe runs and their scores: {address}\n", flush=True)
    on_desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if on_desktop and sys.stdout.isatty():
        webbrowser.open(address)


if __name__ == "__main__":
    main()
