"""Faithfulness of the marks, and the page's times: `python -m benchmarks.evidence faithfulness|page FILE...`

The files hold texts labelled `human` or `ai`. `screenshot docs/ui.png` takes the picture in the docs instead.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.workloads import LAB, read_texts
from lab import samples
from lab.evidence import evidence_file
from lab.files.examples import open_examples
from lab.models.catalogue import find_model
from lab.models.tuning import Tuning
from labcore.store.home import Home
from testsets.examples import LABELS, fingerprint
from xray.evidence.faithfulness import Overall

WORDS = range(100, 301)
PAGE_WORDS = 200

# Timed within the page, from the press of the button until each answer is in it.
_TIMED = """async (text) => {
  document.getElementById("text").value = text;
  const start = performance.now();
  document.getElementById("go").click();
  const shown = (selector) => new Promise((resolve, reject) => new MutationObserver(() => {
    if (document.querySelector(selector)) resolve((performance.now() - start) / 1000);
    else if (document.getElementById("problem").textContent) reject(document.getElementById("problem").textContent);
  }).observe(document.body, { childList: true, subtree: true }));
  return Promise.all(["#score", "#marked-text", "#faithful"].map(shown));
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["faithfulness", "page", "screenshot"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--detector", default="starter")
    parser.add_argument("--texts", type=int, default=20, help="For faithfulness, of each label.")
    given = parser.parse_args()
    if given.figure == "screenshot":
        _screenshot(given.files[0], given.detector)
    else:
        (_page if given.figure == "page" else _faithfulness)(given.files, given.detector, given.texts)


def _faithfulness(files: Sequence[str], detector: str, count: int) -> None:
    """On texts that the detector was not tuned on, no two from one group."""
    home = Home.default()
    seen = Tuning.of(find_model(home, detector)).seen
    with open_examples(files, None, None) as examples:
        fit = [each for each in examples() if len(each.text.split()) in WORDS and fingerprint(each.text) not in seen]
    random.Random(0).shuffle(fit)
    apart = list({each.group or each.text: each for each in fit}.values())
    random.Random(0).shuffle(apart)
    chosen: dict[str, list[str]] = {label: [e.text for e in apart if e.label == label][:count] for label in LABELS}
    with tempfile.TemporaryDirectory() as folder:
        for name, texts in {**chosen, "both": [text for own in chosen.values() for text in own]}.items():
            (file := Path(folder, "texts.json")).write_text(json.dumps([{"text": text} for text in texts]))
            summary = evidence_file(home, file, Path(folder, "evidence.jsonl"), detector)
            assert isinstance(summary.faithfulness, Overall), summary
            print(
                f"{name}: ratio {summary.faithfulness.ratio}; passed {summary.faithfulness.passed}; "
                f"{summary.without_reason} of {summary.spans} spans without a reason"
            )


def _page(files: Sequence[str], detector: str, count: int) -> None:
    long_enough = (words for text in read_texts(files, seed=0) if len(words := text.split()) >= PAGE_WORDS)
    texts = list(dict.fromkeys(" ".join(words[:PAGE_WORDS]) for words in long_enough))[:count]
    with _ui(detector) as page:
        times = []
        for text in texts:
            page.reload()
            times.append(page.evaluate(_TIMED, text))
    for name, each in zip(("score", "highlights", "their check"), zip(*times, strict=True), strict=True):
        print(f"{name}: median {statistics.median(each):.2f} s, worst {max(each):.2f} s, of {len(each)} texts")


def _screenshot(file: str, detector: str) -> None:
    with _ui(detector, "roberta-openai") as page:
        page.set_viewport_size({"width": 1160, "height": 840})
        page.fill("#text", samples.model_written()[1])
        page.click("#go")
        page.wait_for_selector("#status:has-text('Done')", timeout=120_000)
        page.locator("a.span").nth(1).click()
        page.screenshot(path=file)


@contextmanager
def _ui(*detectors: str) -> Iterator[Page]:
    command = [LAB, "ui", "--port=0", "--json", "--language-model=smollm2", *(f"--detector={d}" for d in detectors)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, sync_playwright() as playwright:
        try:
            assert process.stdout
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(json.loads(process.stdout.readline())["url"])
            yield page
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
