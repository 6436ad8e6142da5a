"""From a bundle to a guard."""

from guards.classifier import Classifier
from guards.guard import Guard
from guards.meaning import MeaningGuard
from guards.readability import ReadabilityGuard
from guards.settings import RULES, GuardSpec, Reader
from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.embeddings import Embedder, literal_tokenizer
from labcore.engine.errors import Unavailable
from labcore.engine.network import ExactNetwork


def load_guard(bundle: Bundle) -> Guard:
    spec = bundle.spec_of("guard", GuardSpec)
    reader = spec.signature
    check_rules(bundle, reader)
    with bundle.verifying():
        classifier = Classifier(reader, literal_tokenizer(bundle, TOKENIZER), ExactNetwork(bundle.graph))
        if reader.embedder:
            return MeaningGuard(classifier, spec.settings, bundle.digest, Embedder(bundle, reader.embedder))
        return ReadabilityGuard(classifier, spec.settings, bundle.digest)


def check_rules(bundle: Bundle, reader: Reader) -> None:
    if reader.rules > RULES:
        raise Unavailable(f"{bundle.path} follows rules from a later paritylab. Upgrade to use it.")
