"""Training a detector: a head on a frozen backbone, exported as an ordinary bundle.

trained = train_detector(home, "essays-v2", ["essays.csv"], exclude=["essays"])
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lab.exclusions import tunable
from lab.files.examples import open_examples
from lab.files.options import LabelOptions, ReadOptions
from lab.files.rows import column_key, is_blank
from lab.grading.fitting import check_enough, fit_bands, fit_calibration
from lab.models import pretrained
from lab.models.catalogue import check_free
from lab.models.convert import head_signature
from lab.models.encoder import Encoder
from lab.models.hub import locate_backbone
from lab.models.listing import DetectorModel, Model
from lab.models.making import store_head
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from lab.training.features import Windows, extract
from lab.training.heads import FOLDS, Fitter, Labels
from lab.training.options import TrainOptions
from labcore.engine.errors import BadInput
from labcore.engine.settings import DetectorSettings
from labcore.engine.windows import Splitter, normalising
from labcore.stats.ranking import Scored, auroc
from labcore.stats.rates import Estimate
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from testsets.examples import LABELS, Example, Label, fingerprint
from testsets.near_copies import Ties

log = logging.getLogger(__name__)

LAYERS_READ = 3
_WINDOW = 256
# What tells a text's source rather than its author, and what would let a text slip past.
_DEFAULTS: dict[str, Any] = {
    "normalisation": {
        "steps": ["invisible", "lookalikes", "nfkc", "quotes", "whitespace", "spacing"],
        "replace": [{"pattern": "``|''", "by": '"'}, {"pattern": r"\*+|#+ ", "by": ""}],
    },
    "scope": {"min_words": 30, "english_only": True},
}


class Trained(DetectorModel):
    texts: dict[str, int]
    held_out_auroc: Estimate
    left_out: dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class Reader:
    """A backbone, and how texts reach it."""

    backbone: Any
    settings: DetectorSettings
    splitter: Splitter
    tokenizer_json: str

    @classmethod
    def load(cls, folder: Path, layers: int, overrides: Overrides) -> "Reader":
        if not Encoder.supports(pretrained.load_config(folder)):
            raise BadInput(f"the backbone must be {Encoder.FAMILIES}")
        backbone, tokenizer = pretrained.load_backbone(folder, layers), pretrained.load_tokenizer(folder)
        signature = head_signature(backbone, tokenizer)
        settings = overrides.apply(
            signature, _DEFAULTS | {"windows": {"size": min(_WINDOW, signature.max_tokens)}}
        ).settings
        normalised = normalising(pretrained.bare_tokenizer(tokenizer), settings.normalisation)
        return cls(backbone, settings, Splitter(normalised, settings.windows, settings.scope), normalised.to_str())

    def windows(self, home: Home, layers_read: int, examples: Sequence[Example], track: Tracker) -> Windows:
        scope = [self.tokenizer_json, self.settings.windows.model_dump()]
        return extract(home, self.backbone, layers_read, self.splitter, scope, [each.text for each in examples], track)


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
    overrides = _check(name, options)
    examples, truth = training_texts(home, files, exclude, read, labels, options.seed)
    columns = {column: values_in(examples, column) for column in options.leave_out}
    humans = {"all": np.flatnonzero(~truth.is_ai).tolist()}
    if options.rate:
        check_enough({"all": set(truth.clusters[~truth.is_ai])}, options.rate)
    folder, origin = locate_backbone(options.backbone, options.revision)
    reader, layers_read = Reader.load(folder, options.layers, overrides), min(LAYERS_READ, options.layers)

    fitter = Fitter(reader.windows(home, layers_read, examples, track), truth, options.regularisation)
    held_out = Scored.of(fitter.held_out(), truth.is_ai, truth.clusters)
    calibration = fit_calibration(held_out)
    settings = reader.settings.model_copy(update={"calibration": calibration})
    if options.rate:
        calibrated = Scored.of([calibration.apply(raw) for raw in held_out.log_odds], truth.is_ai, truth.clusters)
        settings = settings.model_copy(update={"bands": fit_bands(calibrated, True, options.rate, humans)})

    tuning = Tuning(trained=frozenset(fingerprint(example.text) for example in examples))
    head = fitter.head(options.layers, layers_read)
    bundle = store_head(home, folder, origin, head, Overrides(settings.model_dump()), tuning)
    home.models.names.point(name, bundle.digest, replace)
    return Trained(
        **dict(Model.of(name, bundle)),
        texts={label: sum(example.label == label for example in examples) for label in LABELS},
        held_out_auroc=auroc(held_out),
        left_out={column: fitter.left_out(values) for column, values in columns.items()},
    )


def training_texts(
    home: Home,
    files: Sequence[str | Path],
    exclude: Sequence[str | Path],
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    seed: int = 0,
) -> tuple[list[Example], Labels]:
    """Each distinct text once, in an order that does not depend on the files'."""
    with open_examples(files, read, labels) as given:
        every = sorted(given(), key=lambda each: (fingerprint(each.text), each.text, str(each.id), str(each.group)))
    allowed = tunable(home, every, exclude, read, labels)
    labels_of: dict[str, set[Label | None]] = defaultdict(set)
    kept: dict[str, tuple[Example, int]] = {}
    for example, cluster in zip(allowed, Ties(allowed).clusters, strict=True):  # repeats tie their groups first
        labels_of[key := fingerprint(example.text)].add(example.label)
        kept[key] = example, cluster
    pairs = [pair for key, pair in kept.items() if len(labels_of[key]) == 1]
    examples, clusters = [example for example, _ in pairs], [cluster for _, cluster in pairs]
    left_out = len(every) - len(allowed), len(allowed) - len(kept), len(kept) - len(pairs)
    log.info("Training on %d texts. Left out: %d excluded, %d repeats, %d with both labels.", len(pairs), *left_out)
    truth = Labels(np.array([each.label == "ai" for each in examples], bool), np.array(clusters, str), seed)
    for label, side in zip(LABELS, (~truth.is_ai, truth.is_ai), strict=True):
        if (count := len(set(truth.clusters[side]))) < FOLDS:
            raise BadInput(f"training takes {FOLDS} or more independent {label} texts, and there are {count}")
    return examples, truth


def values_in(examples: Sequence[Example], column: str) -> list[str | None]:
    values = [example.columns.get(column_key(column)) for example in examples]
    if all(map(is_blank, values)):
        raise BadInput(f'--leave-out: the files have no column "{column}"')
    return [None if is_blank(value) else str(value) for value in values]


def _check(name: str, options: TrainOptions) -> Overrides:
    check_free(name)
    if options.regularisation <= 0 or (options.rate is not None and not 0 < options.rate < 1):
        raise BadInput("--regularisation must be above 0, and --fpr between 0 and 1")
    overrides = Overrides.read(options.settings)
    fitted = {"calibration", "bands"} if options.rate else {"calibration"}
    if clash := fitted & overrides.values.keys():
        raise BadInput(f"training fits the {' and '.join(sorted(clash))}, so {options.settings} cannot set it")
    return overrides
