"""The units that the hooks have listed."""

from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

TIMEOUT_SECONDS = 3
BAD_GATEWAY = 502


@dataclass(frozen=True)
class Backend:
    unit: str
    address: str
    port: str

    def get(self, path: str) -> tuple[int, bytes]:
        """Return the status and the page, or BAD_GATEWAY and why there is none."""
        try:
            connection = HTTPConnection(self.address, int(self.port), timeout=TIMEOUT_SECONDS)
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                return response.status, response.read()
            finally:
                connection.close()
        except (OSError, HTTPException, ValueError) as error:
            return BAD_GATEWAY, f"{self.unit}: {error}\n".encode()


def read() -> list[Backend]:
    lines = Path("backends.txt").read_text().splitlines()
    return [Backend(*words) for line in lines if len(words := line.split()) == 3]
