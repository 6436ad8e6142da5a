"""The image's health check: `python -m serving.health SOCKET PORT`. It asks at the socket, if there is one."""

import http.client
import socket
import sys
from pathlib import Path


def main() -> None:
    path, port = sys.argv[1:]
    connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=5)
    if Path(path).exists():
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(path)
    connection.request("GET", "/healthz")
    sys.exit(connection.getresponse().status != http.HTTPStatus.OK)


if __name__ == "__main__":
    main()
