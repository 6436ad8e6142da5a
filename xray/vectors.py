"""The vector that a detector reads its verdict from.

vectors = pooled_vectors(detector, opened, texts)
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from labcore.engine.detector import Detector
from labcore.engine.settings import DetectorSpec
from xray.opened import Opened, streams

Vector = NDArray[np.float32]


def pooled_vectors(detector: Detector, opened: Opened, texts: Sequence[str]) -> list[Vector]:
    """A long text's is the mean of its windows', by their tokens."""
    splits = [detector.splitter.split(text).windows for text in texts]
    with streams() as pool:
        each = pool.map(opened.pooled, [window.tokens for windows in splits for window in windows])
        return [
            np.average(list(islice(each, len(windows))), 0, [window.weight for window in windows]).astype(np.float32)
            for windows in splits
        ]


def verdict_direction(spec: DetectorSpec, opened: Opened) -> Vector:
    """The way that the vector must move to raise the log-odds. With over two labels, it is an average."""
    ai = np.array(spec.is_ai)
    others = opened.readout[~ai].mean(0) if spec.signature.activation == "softmax" else 0
    direction: Vector = np.float32(spec.settings.calibration.slope) * (opened.readout[ai].mean(0) - others)
    return direction
