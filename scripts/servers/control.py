"""The command in TEST_SERVICES_CONTROL: `stop|kill|start|restart kafka|s3|hdfs`, which returns when that is done."""

import shlex
import signal
import socket
import socketserver
import sys
import threading
from pathlib import Path

from .server import Server, ServerError

DONE: str = "done"


def obey(words: list[str], servers: dict[str, Server]) -> str:
    if len(words) != 2 or words[0] not in ("stop", "kill", "start", "restart") or words[1] not in servers:
        return f"usage: $TEST_SERVICES_CONTROL stop|kill|start|restart {'|'.join(servers)}"
    action, server = words[0], servers[words[1]]
    try:
        if action != "start":
            server.stop(signal.SIGKILL if action == "kill" else signal.SIGTERM)
        if action in ("start", "restart"):
            server.start()
    except ServerError as error:
        return str(error)
    return DONE


def serve(folder: Path, servers: dict[str, Server]) -> Path:
    """Takes orders in the background, and returns the program that sends them."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            self.wfile.write(obey(self.rfile.readline().decode().split(), servers).encode())

    address = str(folder / "socket")
    threading.Thread(target=socketserver.UnixStreamServer(address, Handler).serve_forever, daemon=True).start()
    client = ["env", f"PYTHONPATH={Path(__file__).resolve().parent.parent}", sys.executable, "-B", "-m", __name__]
    program = folder / "control"
    program.write_text(f'#!/bin/sh\nexec {shlex.join([*client, address])} "$@"\n')
    program.chmod(0o700)
    return program


def send(address: str, words: list[str]) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(f"{' '.join(words)}\n".encode())
        return connection.makefile().read()


if __name__ == "__main__":
    answer: str = send(sys.argv[1], sys.argv[2:])
    sys.exit(0 if answer == DONE else answer)
