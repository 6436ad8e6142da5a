"""From a detector's bundle back to the torch module that its graph was exported from."""

from torch import nn

from lab.models.classifier import classifier
from lab.models.distance import load_distance
from lab.models.head import HEAD, Head
from lab.models.pretrained import load_backbone, load_model
from lab.models.probe import Probe
from lab.models.zero_shot import load_statistic
from labcore.engine.bundle import Bundle


def load_module(bundle: Bundle) -> nn.Module:
    source, method = bundle.verified_source(), bundle.spec.signature.method
    if method == "distance":
        return load_distance(source)
    if method != "classifier":
        return load_statistic(method, source)
    if HEAD in bundle.manifest.source_files:
        head = Head.read(source / HEAD)
        return Probe(load_backbone(source, head.depth), head).eval()
    return classifier(load_model(source))
