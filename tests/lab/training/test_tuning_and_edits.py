import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import pearsonr
from sentence_transformers import SentenceTransformer
from sklearn.metrics import average_precision_score, roc_auc_score
from transformers import default_data_collator

from lab.models.tuning import Tuning
from lab.training import trainer
from lab.training.detector import train_detector
from lab.training.options import TrainOptions
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector
from labcore.store.home import Home
from labcore.store.progress import untracked
from tests import made_up, tiny
from tests.conftest import read_jsonl, write_jsonl


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tiny.save_model(tmp_path_factory.mktemp("backbone"), "bert", initializer_range=0.05)
    (settings := folder / "scope.toml").write_text("[scope]\nmin_words = 0\nenglish_only = false")
    return TrainOptions(backbone=str(folder), settings=settings, epochs=20, learning_rate=1e-2)


def marked(count, seed):
    """AI texts have a few words of their own, which a frozen, random backbone barely notices."""
    dice, own = random.Random(seed), made_up.WORDS[:3]
    rows = made_up.rows(count, seed, labels=("human",))
    for row in rows:
        row["text"] = " ".join(word for word in row["text"].split() if word not in own)
    for row in rows[::2]:
        row |= {"label": "ai", "text": f"{' '.join(dice.choices(own, k=8))} {row['text']}"}
    return rows


@pytest.mark.parametrize("tune", ["lora", "full"])
def test_a_tuned_backbone_learns_stops_early_and_resumes_to_the_same_weights(options, tmp_path, monkeypatch, tune):
    file, options = write_jsonl("rows.jsonl", marked(300, 1)), replace(options, tune=tune)
    kept, steps = [], []

    def dies_once(self, args, state, control, model, **_):
        steps.append(state.global_step)
        if state.global_step == 24:
            kept.append([each.detach().clone() for each in model.parameters() if each.requires_grad])
            if len(kept) == 1:
                raise OSError("the power failed")

    monkeypatch.setattr(trainer.Reporting, "on_step_end", dies_once)
    with pytest.raises(OSError, match="power"):
        train_detector(Home(tmp_path), "tuned", [file], options)
    trained = train_detector(Home(tmp_path), "tuned", [file], options)
    assert steps[24] > 16  # it went on from a checkpoint, in the second epoch
    assert all(before.equal(after) for before, after in zip(*kept, strict=True))
    stopping = trained.stopping
    assert stopping.kept == min(stopping.dev_loss, key=stopping.dev_loss.get) < stopping.taken < stopping.planned
    fresh, bundle = marked(100, 2), Bundle.open(trained.path)
    scores = Detector.load(bundle).score([row["text"] for row in fresh])
    assert roc_auc_score([row["label"] == "ai" for row in fresh], [score.log_odds for score in scores]) > 0.9
    assert len(Tuning.of(bundle).humans) == 30  # a fifth of them, which training did not see


def test_a_loss_that_stalls_during_the_warm_up_does_not_end_the_training(tmp_path):
    class Stuck(torch.nn.Linear):
        def forward(self, input_ids):
            return {"logits": 0 * super().forward(input_ids)}

    rows = [{"input_ids": [1.0], "labels": 1.0}] * 3
    course = trainer.Course(rows, default_data_collator, lambda said, _: said["logits"].mean() + 1, rows)
    stopping = trainer.train(Home(tmp_path), Stuck(1, 1), "stuck", course, trainer.Schedule(50, 0.1, 1), untracked)
    assert (stopping.planned, stopping.taken) == (150, 9 + 3)  # 6% of the steps warm up, and three looks follow


def test_options_of_the_other_way_to_train_are_refused(lab, options):
    file = write_jsonl("rows.jsonl", marked(60, 1))
    for wrong in (["--epochs", 2], ["--tune", "lora", "--leave-out", "source"]):
        result = lab("train", "detector", file, "--name", "mixed-up", "--backbone", options.backbone, *wrong)
        assert (result.code, "--tune" in result.err) == (2, True)


@pytest.mark.parametrize("tune", ["head", "lora"])
def test_an_edit_detector_follows_magnitude_on_unseen_originals(lab, home, embedder, options, tune):
    named = ("--embedder", "tiny-embedder", "--json")
    more = ("--tune", "lora", "--epochs", 1) if tune == "lora" else ()
    command = (
        "train",
        "edits",
        write_jsonl("edits.jsonl", made_up.edits(150, 1)),
        "--name",
        f"edits-{tune}",
        *more,
        *named,
    )
    trained = lab(*command, "--backbone", options.backbone, "--settings", options.settings).json
    assert (trained["texts"]["human"], trained["held_out"]["auroc"]["value"] > 0.9) == (150, True)

    lab("sets", "edits", write_jsonl("new.jsonl", made_up.edits(90, 2)), "--out", "rows.jsonl", *named)
    built = lab(
        "sets", "build", "edited", "--from", "rows.jsonl", "--dev", 120, "--test", 0, *made_up.LENGTHS, "--json"
    )
    grade = lab("grade", "edited/dev", "--detector", f"edits-{tune}", "--json").json
    magnitude = np.array([row["magnitude"] for row in read_jsonl(built.json["splits"]["dev"]["path"])])
    is_ai, scores = map(
        np.array, zip(*((r["label"] == "ai", r["log_odds"]) for r in read_jsonl(grade["rows"])), strict=True)
    )
    plain = ~is_ai | (magnitude >= np.median(magnitude[is_ai]))
    assert grade["aupr"]["value"] == pytest.approx(average_precision_score(is_ai, scores))
    assert grade["edits"]["auroc"]["value"] == pytest.approx(roc_auc_score(is_ai[plain], scores[plain]))
    assert grade["edits"]["correlation"]["value"] == pytest.approx(pearsonr(scores, magnitude).statistic)
    assert grade["edits"]["correlation"]["value"] > 0.6


def test_magnitude_is_one_less_the_cosine_of_sentence_transformers_and_edits_stay_with_their_original(
    lab, embedder_folder, embedder
):
    rows = made_up.edits(3, 3)
    lab("sets", "edits", write_jsonl("in.jsonl", rows), "--out", "rows.jsonl", "--embedder", "tiny-embedder")
    written = {row["text"]: row for row in read_jsonl("rows.jsonl")}
    model = SentenceTransformer(str(embedder_folder), device="cpu")
    for row in rows:
        before, after = model.encode([row["original"], row["text"]], normalize_embeddings=True)
        assert written[row["text"]]["magnitude"] == pytest.approx(1 - before @ after, abs=1e-5)
        assert written[row["text"]]["group"] == written[row["original"]]["group"]
