"""The MCP server that a coding agent starts: it only joins its stdio to bdk's socket. Run as a script."""

import os
import socket
import sys
import threading


def main(path: str) -> None:
    link = socket.socket(socket.AF_UNIX)
    link.connect(path)

    def forward() -> None:
        while chunk := os.read(0, 2**16):
            link.sendall(chunk)
        link.shutdown(socket.SHUT_WR)

    threading.Thread(target=forward, daemon=True).start()
    while chunk := link.recv(2**16):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
