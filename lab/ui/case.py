"""A case file: one disputed text and all that was found about it, as a page that reads offline."""

import json
import re
import threading
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal, Self

from pydantic import ValidationError

from lab.ui.desk import Desk, Opinion, or_failure
from lab.ui.views import digest_of, render
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput, Refused, Unavailable, problems
from labcore.engine.values import Value, hash_bytes
from xray.evidence.examine import Evidence

FORMAT = 1

_UNSEALED = "0" * 64
_SEAL = re.compile(rb'(?<=<meta name="paritylab-case" content=")[0-9a-f]{64}')
_DATA = re.compile(rb'<script type="application/json" id="case">([^<]*)</script>')


class Case(Value):
    format: Literal[1] = 1
    time: datetime
    version: str
    layout: str  # a digest of the templates
    text: str
    text_sha256: str
    opinion: Opinion
    evidence: Evidence | Failure
    language_model: str | None
    others: dict[str, Opinion | Failure]

    @classmethod
    def of(cls, desk: Desk, name: str, text: str, stop: threading.Event | None = None) -> Self:
        """It holds every detector's opinion, so that whoever exports it cannot leave one out on the page."""
        return cls(
            time=datetime.now(UTC).replace(microsecond=0),
            version=version("paritylab"),
            layout=current_layout(),
            opinion=desk.opinion(name, text, stop),
            text=text,
            text_sha256=hash_bytes(text.encode()),
            evidence=or_failure(desk.evidence, name, text, stop),
            language_model=desk.language_model and desk.language_model.digest,
            others={other: or_failure(desk.opinion, other, text, stop) for other in desk.detectors if other != name},
        )

    def file(self) -> bytes:
        """Sealed with the hash of the whole, taken with zeros in the seal's place."""
        unsealed = render("case.html", case=self, data=self.model_dump(mode="json"), seal=_UNSEALED).encode()
        return _SEAL.sub(hash_bytes(unsealed).encode(), unsealed, count=1)

    @classmethod
    def read(cls, content: bytes, name: str) -> Self:
        seal, data = _SEAL.search(content), _DATA.search(content)
        if not seal and not data:
            raise BadInput(f"{name} is not a case file. Export one from `lab ui`.")
        if not seal or not data or seal[0].decode() != hash_bytes(_SEAL.sub(_UNSEALED.encode(), content, count=1)):
            raise Refused(f"{name} was edited after it was exported. Ask for the file as it was downloaded.")
        try:
            if (stored := json.loads(data[1]))["format"] > FORMAT:
                raise Unavailable(f"{name} is from a later paritylab. Upgrade to replay it.")
            return cls.model_validate(stored)
        except ValidationError as error:
            raise Refused(f"{name} was edited after it was exported\n{problems(error)}") from None
        except ValueError, KeyError, TypeError, RecursionError:
            raise Refused(f"{name} was edited after it was exported: its data cannot be read") from None


def current_layout() -> str:
    return digest_of("case.html", "findings.html", "style.css")
