"""Running the service until it is told to stop."""

import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from labcore.engine.errors import BadInput, Unavailable
from serving.app import create_app
from serving.lingering import Lingering
from serving.options import Options, check_api_key
from serving.pipelines import Pipelines


def serve(pipelines: Pipelines, options: Options, on_ready: Callable[[str], None]) -> None:
    """On SIGTERM or SIGINT, take no more requests, answer those in flight, and return."""
    check_api_key(options.api_key)
    if not (0 <= options.port <= 65535 and options.queue >= 1 and options.threads_per_batch >= 1):
        raise BadInput("--port must be from 0 to 65535, and --queue and --threads-per-batch at least 1")
    app: ASGIApp = create_app(pipelines, options)
    with _listen_on(options.socket) if options.socket else listen(options.host, options.port) as listener:
        # A connection that was kept open would outlive a switch, and be cut when this release is stopped.
        app, headers = (Lingering(app), [("connection", "close")]) if options.socket else (app, None)
        config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False, headers=headers)
        server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has drained, which would otherwise end us as a failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        host = f"[{options.host}]" if ":" in options.host else options.host
        on_ready(f"unix://{options.socket}" if options.socket else f"http://{host}:{listener.getsockname()[1]}")
        server.run([listener])


def _listen_on(path: Path) -> socket.socket:
    try:
        if path.is_socket():  # left by a crash
            path.unlink()
        return socket.create_server(str(path), family=socket.AF_UNIX)
    except OSError as error:
        raise Unavailable(f"cannot listen on {path}: {error.strerror or error}") from None


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error.strerror}\nChoose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
