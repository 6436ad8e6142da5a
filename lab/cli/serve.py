"""`lab serve`"""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Option

from lab.cli import common
from serving.options import API_KEY_VARIABLE, HELP, Options


def serve(
    detector: common.DetectorName = None,
    host: Annotated[str, Option(help=HELP["host"])] = Options.host,
    port: Annotated[int, Option(help=HELP["port"])] = Options.port,
    score_log: Annotated[Path | None, Option(help=HELP["score_log"])] = None,
    queue: Annotated[int, Option(help=HELP["queue"])] = Options.queue,
    threads_per_batch: Annotated[int, Option(help=HELP["threads_per_batch"])] = Options.threads_per_batch,
    as_json: common.Json = False,
) -> None:
    """Serve a detector over HTTP.

    Set PARITYLAB_API_KEY to require a key.
    """
    with common.session(as_json) as session:
        from lab.models.catalogue import find_model
        from serving import server

        bundle = find_model(session.home, detector or session.default_detector)

        def announce(url: str) -> None:
            as_text = f"Serving {bundle.digest[:12]} at {url}"
            print(json.dumps({"url": url, "digest": bundle.digest}) if as_json else as_text, flush=True)

        options = Options(host, port, queue, threads_per_batch, score_log, os.environ.get(API_KEY_VARIABLE))
        server.serve(bundle, options, announce)
