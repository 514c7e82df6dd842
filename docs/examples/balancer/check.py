"""The action "check"."""

import subprocess
import sys

import backends


def main(path: str) -> None:
    known = backends.read()
    failing = [backend.unit for backend in known if backend.get(path)[0] != 200]
    subprocess.run(["action-set", f"healthy={len(known) - len(failing)}"], check=True)
    if failing:
        subprocess.run(["action-fail", f"no page from {', '.join(failing)}"], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
