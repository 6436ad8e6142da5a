"""What `/metrics` reports."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from labcore.engine.detector import Provenance

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    def __init__(self, provenances: Mapping[str, Provenance]) -> None:
        self.registry = to = CollectorRegistry()
        ProcessCollector(registry=to)
        served = Info("paritylab_detector", "What is being served.", ["pipeline"], registry=to)
        for pipeline, provenance in provenances.items():
            served.labels(pipeline).info(provenance.model_dump())
        self.requests = Counter("paritylab_requests", "Requests, by status.", ["status"], registry=to)
        self.seconds = Histogram("paritylab_request_seconds", "Time to answer a scan.", buckets=_SECONDS, registry=to)
        self.rewrite_seconds = Histogram("paritylab_rewrite_seconds", "Time to rewrite.", buckets=_SECONDS, registry=to)
        self.in_flight = Gauge("paritylab_requests_in_flight", "Requests waiting or running.", registry=to)
        self.texts = Counter("paritylab_texts", "Texts scored, by band.", ["band", "pipeline"], registry=to)
        self.paragraphs = Counter("paritylab_paragraphs", "Sent for a rewrite.", ["outcome", "pipeline"], registry=to)
        self.tokens = Counter("paritylab_tokens", "Tokens scored.", registry=to)
        self.unlogged = Counter("paritylab_score_log_failures", "Requests missing from the score log.", registry=to)
