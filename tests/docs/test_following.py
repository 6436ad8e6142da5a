"""Every page's commands and Python, run as written on small models."""

import csv
from pathlib import Path

import httpx
import openpyxl
import pytest

from lab.study.options import StudyOptions
from tests import drafted, made_up, rewrites, tiny
from tests.chat_server import chat_server
from tests.conftest import LOOPBACK_DASK
from tests.docs.manual import PAGES, blocks, commands

SMALL = "--dev 60 --test 60 --medium-from 20 --long-from 40"
TINY_BACKBONE = "--backbone backbone --layers 2 --settings any.toml"


def test_no_page_is_left_out():
    followed = Path(__file__).read_text()
    assert [page for page in PAGES if commands(page) and f'follows("{page}")' not in followed] == []
    assert [page for page in PAGES if blocks(page, "python") and f'runs_python("{page}"' not in followed] == []


@pytest.fixture
def user(reader, essays, detector, bundle):
    """One with a detector in production, and its log."""
    few = essays[:18:3]
    scores = detector.score([row["text"] for row in few])
    logged = [row | {"log_odds": score.log_odds} for row, score in zip(few, scores, strict=True)]
    reader.writes(logged, "essays.csv", "production.csv", "paragraphs.csv", "drafts.csv", "texts.parquet")
    Path("essay.txt").write_text(few[0]["text"])
    reader.has(prod=bundle)
    reader.instead |= {
        "--out xray": "--out xray --languagetool off",
        "languagetool install": "languagetool install --help",  # tests/xray runs it
    }
    return reader


@pytest.fixture
def trainer(reader, embedder_folder):
    """One with a frozen set, and other texts to train on."""
    rows = made_up.rows(500)
    reader.writes(rows[:200], "frozen.csv")
    reader.types(f"lab sets build essays --from frozen.csv {SMALL}")
    reader.writes(rows[200:], "essays.csv", "labelled.csv")
    reader.writes([row | {"generator": "-"} for row in rows[200::2]], "human.csv")
    reader.writes([row | {"generator": row["source"]} for row in rows[201::2]], "ai.jsonl")
    Path("backbone").symlink_to(embedder_folder)
    Path("any.toml").write_text("[scope]\nmin_words = 0\nenglish_only = false")
    reader.instead |= {"--fpr 0.01": "--fpr 0.2", "--fpr 0.02": "--fpr 0.2"}  # a small budget takes many texts
    return reader


def test_the_readme(user, essays):
    user.writes(essays, "labelled.csv")
    user.instead |= {"your-org/your-detector": "checkpoint", "your-org/your-next-detector": "roberta-openai"}
    user.instead["LABEL_1"] = "ai"
    user.follows("README")


def test_scoring_and_looking_inside(user):
    user.follows("scoring")
    user.follows("parity")
    user.follows("evidence")
    user.follows("xray")
    assert user.runs_python("scoring")["report"].passed
    user.instead['"xray", detector="prod"'] = '"again", detector="prod", options=options'
    assert user.runs_python("xray", options=StudyOptions(steps=("perplexity",)))["explanation"].words


def test_models(reader):
    Path("max.toml").write_text('[windows]\ncombine = "max"')
    reader.instead |= {"your-org/your-detector --revision COMMIT": "checkpoint", "LABEL_1": "ai"}
    reader.follows("models")


def test_sets_and_grading(reader, essays, bundle, other):
    reader.has(prod=bundle, candidate=other)
    reader.writes(essays[::2], "human.csv")
    reader.writes(essays[1::2], "ai.jsonl")
    reader.writes(essays[:2], "training.csv")
    reader.follows("sets")
    reader.follows("grading")


def test_grading_from_python_and_the_starters_card(reader, essays):
    reader.writes(essays[:400], "essays.csv")
    reader.instead["dev=600, test=600"] = "dev=150, test=30"
    assert reader.runs_python("grading")["new"].texts == 30
    reader.writes(made_up.rows(200), "corpus.csv")
    reader.types(f"lab sets build corpus --from corpus.csv {SMALL}")
    reader.follows("starter")


def test_training(trainer):
    trainer.added |= {"lab train detector": TINY_BACKBONE, "lab train detector essays.csv": "--learning-rate 0.01"}
    trainer.follows("training")


def test_other_detectors(trainer, embedder, gpt2_folder):
    trainer.has(minilm=embedder)
    trainer.writes(made_up.edits(60, 1), "edits.jsonl")
    Path("lm").symlink_to(gpt2_folder)
    tiny.save_language_model("observer", seed=1)
    trainer.instead |= dict.fromkeys(["EleutherAI/gpt-neo-2.7B", "tiiuae/falcon-7b-instruct"], "lm")
    trainer.instead["tiiuae/falcon-7b"] = "observer"
    trainer.instead["--dev 300 --test 300"] = SMALL
    trainer.added["lab train edits"] = TINY_BACKBONE
    # Grades are of texts that were not trained on.
    trainer.before["lab sets edits"] = lambda: (
        trainer.writes(made_up.edits(90, 2), "edits.jsonl"),
        trainer.writes(made_up.rows(30, 3), "labelled.csv"),
    )
    trainer.follows("detectors")


def test_style(trainer):
    trainer.writes(made_up.rows(3, 1), "drafts.jsonl")
    trainer.follows("style")


def test_guards(reader, nli_guard, nli_judge, facts_guard, pairs):
    reader.has(meaning_student=nli_guard, meaning_judge=nli_judge)
    reader.writes(pairs, "pairs.csv")
    reader.writes(pairs[:10], "paws.jsonl")
    reader.added["lab distil"] = "--no-fine-tune --no-quantise"  # tests/guards runs those
    reader.follows("guards")
    source = "The crew repaired 40 bridges."
    given = {"folder": facts_guard.path, "source": source, "candidates": [source.replace("40", "50")]}
    assert not reader.runs_python("guards", **given)["results"][0].passed


def test_serving(user, detector):
    user.follows("service")
    scan = user.runs_python("release", text="Some text.", user_id="7")["scan"]
    assert scan.log_odds == detector.score(["Some text."])[0].log_odds


def test_rewriting(user):
    Path("rewriter.toml").write_text("candidates = 2")
    Path("careful.toml").write_text("margin = 1")
    user.instead["your-org/your-model"] = "starter-rewriter"
    user.follows("rewriter")
    assert user.runs_python("rewriter")["rewrite"].seed == 1


def test_releasing(reader, wordy_guard):
    reader.has(meaning=wordy_guard, readability=wordy_guard)
    reader.before["release rollback"] = lambda: [
        reader.types(line) for line in ("release promote --detector roberta-openai", "release deploy local")
    ]
    reader.follows("release")


def test_the_page(user):
    def export():
        url = user.said["lab ui"].readline().split()[-1]
        case = httpx.post(
            f"{url}api/case", json={"text": "Some text.", "model": "starter"}, trust_env=False, timeout=60
        )
        Path("case-f1a5c349acfb.html").write_bytes(case.raise_for_status().content)

    user.added["lab ui"] = f"--port {user.ports['8081']}"
    user.before["lab replay"] = export
    user.follows("ui")


def test_a_cluster(user):
    user.instead["//scheduler"] = "//127.0.0.1"
    user.added |= {"dask": " ".join(LOOPBACK_DASK), "dask scheduler": f"--port {user.ports['8786']}"}
    user.follows("cluster")


def test_grading_a_rewriter(reader, nli_judge, scripted, home):
    def rate():
        Path("pairs.csv").rename("first-rater.csv")
        with Path("first-rater.csv").open(newline="") as file:
            rows = [row | {"more_natural": "left"} for row in csv.DictReader(file)]
        reader.writes(rows, "first-rater.csv")
        book = openpyxl.Workbook()
        for row in [rows[0].keys(), *(each.values() for each in rows)]:
            book.active.append(list(row))
        book.save("second-rater.xlsx")

    scripted(rewrites.reworded, "documented")
    reader.has(round_two=home.models.find("documented"), meaning_judge=nli_judge)
    reader.writes(rows := rewrites.rows(12, seed=8), "essays.csv")
    reader.writes([{"id": row["id"], "rewrite": rewrites.reworded(row["text"])} for row in rows], "vendor.csv")
    reader.types("lab sets build essays --from essays.csv --dev 12 --test 0 --medium-from 23 --long-from 27")
    reader.before["lab ratings export RUN --out pairs.csv --size"] = Path("pairs.csv").unlink
    reader.before["lab ratings read"] = rate
    with chat_server(lambda _: '{"errors": []}') as judge:
        reader.instead |= dict.fromkeys(
            ["http://127.0.0.1:8000/v1", "https://llm.example.org/v1,key=LLM_KEY"], judge.url
        )
        reader.follows("rewriter-grading")
    assert reader.runs_python("rewriter-grading")["new"].changed_and_kept.total == 12


def test_training_a_rewriter(trainer):
    drafts = {row["original"]: row["text"] for row in drafted.rows(24)}
    trainer.writes([{"text": text} for text in drafts], "human.jsonl")
    Path("short.toml").write_text('unit = "sentence"\n[prompt]\ntemplate = "{text}:"')
    steps = "--sft-steps 1 --dpo-steps 1 --grpo-steps 1 --grpo-batch 1 --samples 2"
    trainer.added["lab train rewriter"] = f"{steps} --settings short.toml --guard meaning --most-reuse 0.7 --replace"
    with chat_server(lambda body: drafts.get(text := body["messages"][-1]["content"], text)) as drafter:
        trainer.instead |= {"http://127.0.0.1:8000/v1": drafter.url, "Qwen/Qwen3-4B-Instruct-2507": "starter-rewriter"}
        trainer.follows("rewriter-training")
