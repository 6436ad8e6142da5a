"""The `starter` detector: a head, its settings and its training texts' fingerprints. `rebuild.py` writes them."""

from pathlib import Path

FOLDER = Path(__file__).parent
SETTINGS = FOLDER / "settings.toml"
BACKBONE = "FacebookAI/roberta-base"
REVISION = "e2da8e2f811d1448a5b465c236feacd80ffbac7b"
