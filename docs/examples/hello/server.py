"""Serves the page that the hooks write."""

from pathlib import Path

import background


def answer(_path: str) -> tuple[int, bytes]:
    return 200, Path("page.txt").read_bytes()


if __name__ == "__main__":
    background.serve(answer)
