"""What the built-in models are made from. A detector's folder holds what was fitted, and `rebuild.py` writes it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labcore.engine.settings import ZeroShot

FOLDER = Path(__file__).parent
SETTINGS = "settings.toml"

BACKBONE = "FacebookAI/roberta-base"
REVISION = "e2da8e2f811d1448a5b465c236feacd80ffbac7b"
EDIT_LAYERS = 8

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M", "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
SMOLLM2_INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
# The model, then its observer.
ZERO_SHOT: dict[ZeroShot, list[tuple[str, str]]] = {
    "likelihood": [SMOLLM2_INSTRUCT],
    "binoculars": [SMOLLM2_INSTRUCT, SMOLLM2],
}
