"""Passes each request to the next backend that answers."""

import itertools

import backends
import background

turns = itertools.count()


def answer(path: str) -> tuple[int, bytes]:
    known = backends.read()
    if path == "/backends":
        return 200, "".join(f"{b.unit} {b.address} {b.port}\n" for b in known).encode()
    first = next(turns)
    status, body = 503, b"there are no backends\n"
    for offset in range(len(known)):
        status, body = known[(first + offset) % len(known)].get(path)
        if status != backends.BAD_GATEWAY:
            break
    return status, body


if __name__ == "__main__":
    background.serve(answer)
