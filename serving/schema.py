"""What the service takes and answers."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictInt, StrictStr, model_validator

from labcore.engine.detector import Failure, Provenance, Score
from labcore.engine.settings import DetectorSpec
from labcore.engine.values import Value
from serving.rewriting.results import Rewrite

MAX_REQUEST_BYTES = 16_000_000
MAX_TEXTS = 1_000
MAX_SECONDS = 600


def _printable(id_: str | int) -> str | int:
    if len(str(id_)) > 200 or not str(id_).isprintable():
        raise ValueError("an id is up to 200 printable characters")
    return id_


Id = Annotated[StrictStr | StrictInt, AfterValidator(_printable)]


class ScanRequest(Value):
    """Give either `text` or `texts`."""

    model_config = ConfigDict(defer_build=False)  # FastAPI's parameters must be built beforehand

    text: str | None = None
    texts: list[str] | None = Field(default=None, min_length=1, max_length=MAX_TEXTS)
    pipeline: str | None = Field(default=None, description="The default one, if left out.")
    id: Id | None = Field(
        default=None, description="Echoed and logged. Several texts get `ID/0`, `ID/1` and so on. Random if left out."
    )

    @model_validator(mode="after")
    def _one_or_several(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError("give either text or texts")
        return self


class Scan(Score):
    id: str | int
    pipeline: str


class FailedScan(Failure):
    id: str | int


class Scans(Value):
    results: list[Scan | FailedScan]


class RewriteRequest(Value):
    model_config = ConfigDict(defer_build=False)

    text: str
    pipeline: str | None = Field(default=None, description="The default one, if left out.")
    id: Id | None = Field(default=None, description="Echoed. Random if left out.")
    seed: StrictInt = Field(default=0, ge=0, lt=2**32)
    seconds: float = Field(
        default=60, gt=0, le=MAX_SECONDS, strict=True, description="Paragraphs not done by then stay as they were."
    )


class Rewritten(Rewrite):
    id: str | int
    pipeline: str


class Refusal(Value):
    error: str
    pipelines: list[str] | None = Field(default=None, description="Those that there are, if another was named.")
    error_type: str | None = Field(default=None, description="From `/predict` alone.")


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
