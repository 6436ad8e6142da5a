"""Production's entry point: `python -m serving BUNDLE_FOLDER`."""

import argparse
import os
import sys
from pathlib import Path

from labcore.engine.bundle import Bundle
from labcore.engine.errors import LabError
from serving.options import API_KEY_VARIABLE, HELP, Options
from serving.server import serve


def main() -> None:
    parser = argparse.ArgumentParser("python -m serving", epilog=f"Set {API_KEY_VARIABLE} to require a key.")
    parser.add_argument("bundle", type=Path, help="A bundle's folder: the path that `lab models show` gives.")
    for name, description in HELP.items():
        default = getattr(Options, name)
        kind = Path if default is None else type(default)
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default, help=description)
    given = vars(parser.parse_args())
    try:
        bundle = Bundle.open(given.pop("bundle"))
        options = Options(**given, api_key=os.environ.get(API_KEY_VARIABLE))
        serve(bundle, options, lambda url: print(f"Serving {bundle.digest[:12]} at {url}", flush=True))
    except LabError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
