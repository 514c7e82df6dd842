"""Serves the machine's load, under the name of the principal unit."""

import os
from pathlib import Path

import background


def answer(_path: str) -> tuple[int, bytes]:
    principal = Path("principal.txt").read_text().strip()
    return 200, f"{principal} load {os.getloadavg()[0]:.2f}\n".encode()


if __name__ == "__main__":
    background.serve(answer)
