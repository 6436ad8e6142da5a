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
    rewriter: Annotated[str | None, Option(help="[default: starter-rewriter, beside starter]")] = None,
    guard: Annotated[
        list[str] | None, Option(metavar="NAME", help="Its guards. [default: meaning, readability]")
    ] = None,
    host: Annotated[str, Option(help=HELP["host"])] = Options.host,
    port: Annotated[int, Option(help=HELP["port"])] = Options.port,
    score_log: Annotated[Path | None, Option(help=HELP["score_log"])] = None,
    queue: Annotated[int, Option(help=HELP["queue"])] = Options.queue,
    threads_per_batch: Annotated[int, Option(help=HELP["threads_per_batch"])] = Options.threads_per_batch,
    as_json: common.Json = False,
) -> None:
    """Serve a detector and a rewriter, or the pipelines of lab.toml, over HTTP.

    Set PARITYLAB_API_KEY to require a key.
    """
    with common.session(as_json) as session:
        from lab.pipelines import served_pipelines
        from serving import server

        pipelines = served_pipelines(session.home, session.project, detector, rewriter, guard or ())
        bundle = pipelines.detectors[pipelines.default]

        def announce(url: str) -> None:
            as_text = f"Serving {bundle.digest[:12]} at {url}"
            print(json.dumps({"url": url, "digest": bundle.digest}) if as_json else as_text, flush=True)

        options = Options(
            host,
            port,
            queue=queue,
            threads_per_batch=threads_per_batch,
            score_log=score_log,
            api_key=os.environ.get(API_KEY_VARIABLE),
        )
        server.serve(pipelines, options, announce)
