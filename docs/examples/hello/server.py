"""Serves one text file in the background. It returns once it is listening."""

import fcntl
import os
import socket
import socketserver
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path


def main(address: str, port: int, page: Path, pid_file: Path) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = page.read_bytes()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        allow_reuse_address = True
        daemon_threads = True

    try:
        server = Server((address, port), Handler)
    except (OSError, OverflowError) as error:
        sys.exit(str(error))

    # The child inherits the lock, and holds it for as long as it runs.
    with pid_file.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if child := os.fork():
            lock.write(f"{child}\n")
            return
        os.setsid()
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)
        server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
