"""A rewriter's settings, from the defaults and the user's file."""

from collections.abc import Mapping
from typing import Any

from lab.models.settings_file import Overrides
from labcore.engine.rewriter import SLOT, RewriterSettings

_INSTRUCTION = (
    "Rewrite this text in a plain, natural voice. Keep every fact, number, name, quotation and qualifier. "
    "Answer with the rewritten text alone."
)
_CHAT = {"messages": [{"role": "user", "content": f"{_INSTRUCTION}\n\n{SLOT}"}]}
_COMPLETION = {"template": f"{_INSTRUCTION}\n\nText: {SLOT}\nRewritten:", "stop": ["\n"]}


def rewriter_settings(overrides: Overrides, chat: bool) -> RewriterSettings:
    return changed_settings(overrides, {"prompt": _CHAT if chat else _COMPLETION})


def changed_settings(overrides: Overrides, settings: Mapping[str, Any]) -> RewriterSettings:
    """A prompt is replaced whole, since part of one is another prompt."""
    kept = {key: value for key, value in settings.items() if key != "prompt" or key not in overrides.values}
    with overrides.checked():
        return RewriterSettings.model_validate(overrides.over(kept))
