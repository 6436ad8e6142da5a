"""Production's entry point: `python -m serving FOLDER`."""

import argparse
import os
import sys
from pathlib import Path

from labcore.engine.errors import LabError, Unavailable
from labcore.engine.hardware import collect_garbage_seldom
from serving.options import API_KEY_VARIABLE, HELP, Options


def main() -> None:
    collect_garbage_seldom()  # before the large imports
    from serving.pipelines import Pipelines
    from serving.server import serve

    parser = argparse.ArgumentParser("python -m serving", epilog=f"Set {API_KEY_VARIABLE} to require a key.")
    parser.add_argument("folder", type=Path, help="A release's folder, or a bundle's.")
    parser.add_argument("--api-key-file", type=Path, help="Require the key in this file.")
    for name, description in HELP.items():
        default = getattr(Options, name)
        kind = Path if default is None else type(default)
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default, help=description)
    given = vars(parser.parse_args())
    try:
        pipelines, key_file = Pipelines.open(given.pop("folder")), given.pop("api_key_file")
        options = Options(
            **given, api_key=key_file.read_text().strip() if key_file else os.environ.get(API_KEY_VARIABLE)
        )
        digest = pipelines.release or pipelines.detectors[pipelines.default].digest
        serve(pipelines, options, lambda url: print(f"Serving {digest[:12]} at {url}", flush=True))
    except LabError as error:
        _fail(error)
    except OSError as error:
        _fail(Unavailable(f"{error.filename}: {error.strerror}"))
    os._exit(0)  # a deploy is waiting, and freeing the models one object at a time gains nothing


def _fail(error: LabError) -> None:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
