"""`POST /predict`, in the shapes of Text Embeddings Inference, for apps that call that today."""

from pydantic import BaseModel

from labcore.engine.detector import Score
from labcore.engine.errors import BadInput
from labcore.engine.scale import sigmoid
from labcore.engine.settings import DetectorSpec
from labcore.engine.values import Value
from serving.schema import MAX_TEXTS

PATH = "/predict"
_ERROR_TYPES = {429: "Overloaded", 500: "Backend"}


class PredictRequest(BaseModel):
    """A batch is `[["one"], ["two"]]`. A text is always scored as its bundle says, so `truncate` changes nothing."""

    inputs: str | list[str] | list[list[str]]
    raw_scores: bool = False
    pipeline: str | None = None

    @property
    def is_batch(self) -> bool:
        return isinstance(self.inputs, list) and any(isinstance(each, list) for each in self.inputs)

    def texts(self) -> list[str]:
        given = self.inputs if self.is_batch else [self.inputs]
        sequences = [[each] if isinstance(each, str) else each for each in given]
        if len(sequences) > MAX_TEXTS or any(len(each) != 1 for each in sequences):
            raise BadInput(f'send one text, or up to {MAX_TEXTS:,} as [["one"], ["two"]]. A detector reads no pairs.')
        return [str(each[0]) for each in sequences]


class Prediction(Value):
    score: float
    label: str


def predictions(spec: DetectorSpec, score: Score, raw: bool) -> list[Prediction]:
    """The likeliest first. Raw scores are logits whose softmax or sigmoid is the calibrated probability."""
    labels = spec.signature.labels
    if len(labels) != (2 if spec.signature.activation == "softmax" else 1):
        raise BadInput(f"this detector has {len(labels)} labels but one calibrated score. Call /v1/scan.")
    signed = [score.log_odds if is_ai else -score.log_odds for is_ai in spec.is_ai]
    values = [each / len(labels) if raw else sigmoid(each) for each in signed]
    return sorted((Prediction(score=v, label=n) for v, n in zip(values, labels, strict=True)), key=lambda p: -p.score)


def refusal(path: str, status: int, error: str) -> dict[str, object]:
    return {"error": error} | ({"error_type": _ERROR_TYPES.get(status, "Validation")} if path == PATH else {})
