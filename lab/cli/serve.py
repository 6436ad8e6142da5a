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
    """Serve a detector, or the pipelines of lab.toml, over HTTP.

    Set PARITYLAB_API_KEY to require a key.
    """
    with common.session(as_json) as session:
        from lab.models.catalogue import find_model
        from serving import server
        from serving.pipelines import DEFAULT, Pipelines

        named = {} if detector else {name: each.detector for name, each in session.project.pipelines.items()}
        default = (session.project.default_pipeline if named else None) or DEFAULT
        named = named or {DEFAULT: detector or session.default_detector}
        pipelines = Pipelines({name: find_model(session.home, each) for name, each in named.items()}, default)
        bundle = pipelines.detectors[default]

        def announce(url: str) -> None:
            as_text = f"Serving {bundle.digest[:12]} at {url}"
            print(json.dumps({"url": url, "digest": bundle.digest}) if as_json else as_text, flush=True)

        options = Options(host, port, None, "", queue, threads_per_batch, score_log, os.environ.get(API_KEY_VARIABLE))
        server.serve(pipelines, options, announce)
