"""Training a detector, which is stored as an ordinary bundle.

trained = train_detector(home, "essays-v2", ["essays.csv"], exclude=["essays"])
"""

from collections.abc import Sequence
from pathlib import Path

from lab.files.options import LabelOptions, ReadOptions
from lab.models import making
from lab.models.encoder import Encoder
from lab.models.listing import DetectorModel, Model
from lab.models.probe import Features
from lab.training.finishing import checked_settings, finished, held_out_texts, raw_scores
from lab.training.heads import HeadFitter
from lab.training.options import TrainOptions
from lab.training.reader import Reader
from lab.training.texts import training_texts, values_in
from lab.training.trainer import Stopping
from lab.training.tuned import tune_classifier
from labcore.engine.errors import BadInput
from labcore.stats.ranking import Scored, auroc
from labcore.stats.rates import Estimate
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from testsets.examples import LABELS

LAYERS_READ = 3
_LAYERS, _REGULARISATION = 6, 0.3


class Trained(DetectorModel):
    texts: dict[str, int]
    held_out_auroc: Estimate
    left_out: dict[str, dict[str, Estimate]]
    stopping: Stopping | None


def train_detector(
    home: Home,
    name: str,
    files: Sequence[str | Path],
    options: TrainOptions | None = None,
    *,
    exclude: Sequence[str | Path] = (),
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    replace: bool = False,
    track: Tracker = untracked,
) -> Trained:
    options = options or TrainOptions()
    _check(options)
    overrides = checked_settings(home, name, replace, options)
    examples, truth = training_texts(home, files, exclude, read, labels, options.seed)
    columns = {column: values_in(examples, column) for column in options.leave_out}
    held_out = held_out_texts(truth, options)
    reader = Reader.open(options, overrides, usual_layers=_LAYERS if options.tune == "head" else None)
    reader.check(examples)

    if options.tune == "head":
        layers_read = min(LAYERS_READ, reader.layers)
        windows = reader.features(home, Features(_encoder(reader), layers_read), examples, track)
        fitter = HeadFitter(windows, truth, options.regularisation or _REGULARISATION)
        raw, head, stopping = fitter.held_out(), fitter.head(reader.layers, layers_read), None
        scale = finished(reader.settings, examples, truth, raw, options.rate)
        bundle = making.store_head(home, reader.folder, reader.origin, head, *scale)
    else:
        tuned, stopping = tune_classifier(home, reader, examples, truth, options, track)
        raw = raw_scores(home, tuned, examples, held_out, track)
        bundle = making.with_settings(home, tuned, *finished(reader.settings, examples, truth, raw, options.rate))

    home.models.names.point(name, bundle.digest, replace)
    return Trained(
        **dict(Model.of(name, bundle)),
        texts={label: sum(example.label == label for example in examples) for label in LABELS},
        held_out_auroc=auroc(Scored.of(raw[held_out], truth.is_ai[held_out], truth.clusters[held_out])),
        left_out={column: fitter.left_out(values) for column, values in columns.items()},
        stopping=stopping,
    )


def _check(options: TrainOptions) -> None:
    if options.tune != "head" and (options.leave_out or options.regularisation is not None):
        raise BadInput("--leave-out and --regularisation go with a frozen backbone, and not with --tune")
    if options.regularisation is not None and options.regularisation <= 0:
        raise BadInput("--regularisation must be above 0")


def _encoder(reader: Reader) -> Encoder:
    backbone = reader.backbone()
    if not Encoder.supports(backbone.config):
        raise BadInput(f"a frozen backbone must be {Encoder.FAMILIES}. With --tune, it can be any.")
    return Encoder(backbone)
