"""What the service takes and answers."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, StrictInt, StrictStr, model_validator

from labcore.engine.detector import Failure, Provenance, Score
from labcore.engine.settings import DetectorSpec
from labcore.engine.values import Value

MAX_REQUEST_BYTES = 16_000_000
MAX_TEXTS = 1_000


class ScanRequest(Value):
    """Give either `text` or `texts`."""

    model_config = ConfigDict(defer_build=False)  # FastAPI's parameters must be built beforehand

    text: str | None = None
    texts: list[str] | None = Field(default=None, min_length=1, max_length=MAX_TEXTS)
    pipeline: str | None = Field(default=None, description="The default one, if left out.")
    id: StrictStr | StrictInt | None = Field(
        default=None, description="Echoed and logged. Several texts get `ID/0`, `ID/1` and so on. Random if left out."
    )

    @model_validator(mode="after")
    def _one_or_several(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError("give either text or texts")
        if len(str(self.id)) > 200 or not str(self.id).isprintable():
            raise ValueError("an id is up to 200 printable characters")
        return self


class Scan(Score):
    id: str | int
    pipeline: str


class FailedScan(Failure):
    id: str | int


class Scans(Value):
    results: list[Scan | FailedScan]


class Served(Value):
    provenance: Provenance
    spec: DetectorSpec


class Health(Provenance):
    """The provenance is the default pipeline's."""

    status: Literal["ok"] = "ok"
    release: str | None
    instance: str
    pipelines: list[str]
    default_pipeline: str
