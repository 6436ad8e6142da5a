"""Fitting the edit detector's head: human texts at the centre, and the rest as far from it as they were edited."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, normalize, pad, relu, softplus

from lab.models.distance import OneClassHead
from lab.training.features import Windows
from lab.training.labels import Mask
from labcore.stats.resampling import Floats
from testsets.examples import Example

WRITTEN = -1.0  # the target of a text that a model wrote, which has no original to measure from

_DIMENSIONS = 4
# The centre is a pole, which human texts approach from one side. Were it their mean, a text that is unusually human,
# as a learner's is, would pass it and come out as edited.
_CENTRE = torch.eye(_DIMENSIONS)[0]
_PENALTY = 0.4
_WRITTEN_WEIGHT = 0.3  # they are easy to tell, and say nothing of magnitude
_APART, _CONTRAST, _TEMPERATURE = 0.1, 0.1, 0.15
_LEAST, _MOST = 0.02, 4.0  # magnitudes count up to this many medians
_MOST_COMPARED = 256
_STEPS = 100


def targets_of(examples: Sequence[Example], median: float) -> Floats:
    """The distance that each should have: 0 for a human text, and 1 for an edit of the median magnitude."""
    size = np.array([example.magnitude for example in examples], float)
    edited = np.where(np.isnan(size), WRITTEN, np.sqrt(np.clip(size / median, _LEAST, _MOST)))
    return np.where([example.label == "ai" for example in examples], edited, 0.0)


def one_class_loss(distances: Tensor, labels: Tensor) -> Tensor:
    """A label is a target and a weight."""
    target, weight = labels.float().unbind(1)
    distance, human, written = distances.flatten().float(), target == 0, target == WRITTEN
    target, weight = torch.where(written, 1.0, target), torch.where(written, _WRITTEN_WEIGHT * weight, weight)
    missed = torch.where(written, relu(target - distance), distance - target)
    loss = (weight * missed**2).sum() / weight.sum()
    if human.all() or not human.any():  # one class alone shows no contrast
        return loss
    apart = softplus(distance[human].mean() - distance[~human].mean())
    # Human texts against each of the others, as hard as that one was edited.
    some = distance[human][:: 1 + int(human.sum()) // _MOST_COMPARED]
    contrast = softplus((some[:, None] - distance[~human]) / _TEMPERATURE).mean(0)
    stakes = (weight * target.clamp(max=1))[~human]
    return loss + _APART * apart + _CONTRAST * (stakes * contrast).sum() / stakes.sum()


class OneClassFitter:
    def __init__(self, windows: Windows, targets: Floats, weights: Floats, seed: int) -> None:
        self._windows, self._seed = windows, seed
        self._pooled = torch.tensor(windows.features, dtype=torch.float32)
        self._labels = torch.tensor(np.column_stack([targets[windows.text], weights[windows.text] * windows.share]))

    def head(self, texts: Mask) -> OneClassHead:
        """Fitted on these texts' windows."""
        pooled, labels = (each[torch.from_numpy(texts[self._windows.text])] for each in (self._pooled, self._labels))
        normal, human = layer_norm(pooled, pooled.shape[1:]), labels[:, 0] == 0
        mean, spread = normal.mean(0), normal.std(0) + 1e-6
        standard = (normal - mean) / spread
        dice = torch.Generator().manual_seed(self._seed)
        matrix = (1e-4 * torch.randn(_DIMENSIONS - 1, len(mean), generator=dice)).requires_grad_()
        matrix.data[0] = (toward := standard[human].mean(0) - standard[~human].mean(0)) / (toward @ toward)
        offset = torch.eye(_DIMENSIONS - 1)[0].requires_grad_()
        optimiser = torch.optim.LBFGS([matrix, offset], max_iter=_STEPS, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            places = normalize(pad(standard @ matrix.T + offset, (0, 1), value=1.0))
            distances = ((places - _CENTRE) ** 2).sum(1)
            total = one_class_loss(distances, labels) + _PENALTY * (matrix**2).sum()
            total.backward()
            return total

        optimiser.step(loss)
        weights, bias = matrix.detach() / spread, (offset - matrix @ (mean / spread)).detach()
        head = _with_projection(pad(weights, (0, 0, 0, 1)), pad(bias, (0, 1), value=1.0))
        head.centre.copy_(_CENTRE)
        return head

    def scores(self, head: OneClassHead) -> Floats:
        return np.bincount(self._windows.text, head(self._pooled)[:, 0].numpy() * self._windows.share).astype(float)


def _with_projection(matrix: Tensor, offset: Tensor) -> OneClassHead:
    """The format's projection has no bias. A normalised vector sums to 0, so the layer norm's bias can carry one."""
    head, ones = OneClassHead(matrix.shape[1], len(matrix)).requires_grad_(False), torch.ones_like(matrix[0])
    weights = matrix - matrix.mean(1, keepdim=True) + offset[:, None] / len(ones)
    head.project.load_state_dict({"0.weight": ones, "0.bias": ones, "1.weight": weights})
    return head
