"""Running the service until it is told to stop."""

import signal
import socket
from collections.abc import Callable

import uvicorn

from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Provenance
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.network import ExactNetwork
from serving.app import create_app
from serving.options import API_KEY_VARIABLE, Options
from serving.score_log import ScoreLog


def serve(bundle: Bundle, options: Options, on_ready: Callable[[str], None]) -> None:
    """On SIGTERM or SIGINT, take no more requests, answer those in flight, and return."""
    if options.api_key == "":
        raise BadInput(f"{API_KEY_VARIABLE} is set but empty. Give it a key, or unset it to serve without one.")
    if not (0 <= options.port <= 65535 and options.queue >= 1 and options.threads_per_batch >= 1):
        raise BadInput("--port must be from 0 to 65535, and --queue and --threads-per-batch at least 1")
    provenance = Provenance.of(bundle)
    score_log = ScoreLog(options.score_log, provenance) if options.score_log else None
    detector = Detector.load(bundle, lambda b: ExactNetwork(b.graph, threads_per_batch=options.threads_per_batch))
    with _listen(options.host, options.port) as listener:
        app = create_app(detector, provenance, queue=options.queue, api_key=options.api_key, score_log=score_log)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, server_header=False))
        # uvicorn raises the signal again once it has drained, which would otherwise end us as a failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        host = f"[{options.host}]" if ":" in options.host else options.host
        on_ready(f"http://{host}:{listener.getsockname()[1]}")
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error.strerror}\nChoose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
