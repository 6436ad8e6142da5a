"""Each route and Python call, warm, on a paragraph and on ten: `python -m benchmarks.calls FILE...`"""

import argparse
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from statistics import median

from benchmarks.workloads import LAB, PARAGRAPH, read_texts, seconds
from guards.loading import load_guard
from lab.models.catalogue import find_model
from lab.rewriting import Rewriting
from lab.scoring import Scorer
from lab.study.instruments import Instruments
from labcore.store.home import Home
from serving.client import Client, connect

Call = Callable[[list[str]], object]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--rounds", type=int, default=3, help="on one paragraph; ten are timed once")
    given = parser.parse_args()
    texts = (" ".join(text.split()) for text in read_texts(given.files, 11) if len(text.split()) in PARAGRAPH)
    first, ten, ones = [next(texts)], list(islice(texts, 10)), [[each] for each in islice(texts, given.rounds)]
    print(f"{'milliseconds':<34}{'one':>8}{'ten':>8}")
    with subprocess.Popen([LAB, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as service:
        try:
            assert service.stdout
            for name, call in (*_routes(service.stdout.readline().split()[-1]), *_python(Home.default())):
                call(first)
                times = [seconds(partial(call, own)) for own in (*ones, ten)]
                print(f"{name:<34}{1000 * median(times[:-1]):>8,.0f}{1000 * times[-1]:>8,.0f}", flush=True)
        finally:
            service.terminate()


def _routes(url: str) -> Iterator[tuple[str, Call]]:
    client, http = Client(url), connect(url, None, 600)
    yield "/v1/scan, by Client.scan", lambda texts: client.scan("\n\n".join(texts))
    yield "/v1/scan, texts", lambda texts: http.post("/v1/scan", json={"texts": texts}).raise_for_status()
    yield "/predict", lambda texts: http.post("/predict", json={"inputs": [[t] for t in texts]}).raise_for_status()
    yield "/v1/rewrite, by Client.rewrite", lambda texts: client.rewrite("\n\n".join(texts), seconds=600)
    yield "/healthz and /metrics", lambda _: [http.get(path).raise_for_status() for path in ("/healthz", "/metrics")]


def _python(home: Home) -> Iterator[tuple[str, Call]]:
    instruments, rewriting = Instruments(home, "starter", cache=False), Rewriting(home, cache=False)
    guard = load_guard(find_model(home, "meaning"))
    yield "Scorer.score", Scorer(home, cache=False).score
    yield "Guard.check", lambda texts: [guard.check(text, [text.replace(" the ", " this ")]) for text in texts]
    yield "Rewriting.rewrite", lambda texts: rewriting.rewrite("\n\n".join(texts))
    yield "Instruments.surprisal", lambda texts: instruments.surprisal("smollm2", texts)
    yield "Instruments.explain, gradients", lambda texts: instruments.explain("gradients", texts)


if __name__ == "__main__":
    main()
