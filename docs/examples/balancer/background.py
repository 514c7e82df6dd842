"""Runs a web server in the background. Each example has a copy of this file."""

import fcntl
import os
import socket
import socketserver
import sys
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path


def serve(answer: Callable[[str], tuple[int, bytes]]) -> None:
    """Take ADDRESS PORT PID-FILE from the command line, and return once listening.

    answer is given the path of each request, and returns a status and some text.
    """
    address, port, pid_file = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, body = answer(self.path)
            self.send_response(status)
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
