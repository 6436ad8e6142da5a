import contextlib
from dataclasses import replace

import huggingface_hub.utils._telemetry
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from trl.trainer.utils import add_fused_lm_head

from guards.loading import load_guard
from lab.models.making import with_rewriter_settings
from lab.models.prompts import changed_settings
from lab.models.settings_file import Overrides
from lab.training.rewriter import grpo
from lab.training.rewriter.cpu_head import use_cpu_head
from lab.training.rewriter.ladder import Ladder
from lab.training.rewriter.options import STAGES, Plan, RewriterOptions
from lab.training.rewriter.pairs import Pair
from lab.training.rewriter.policy import Policy, Sample
from lab.training.rewriter.review import Review
from lab.training.rewriter.rewards import Reward, Scored
from lab.training.rewriter.stages import SAVE_EVERY, Stages, preference
from labcore.engine.completions import Completion
from labcore.engine.rewriter import RewriterSpec, Sampling
from labcore.engine.writers import load_writer
from labcore.store.home import Home
from labcore.store.progress import untracked
from tests import drafted

# SFT teaches both answers alike, so only a reward can tell the model that one of them invents a number.
ANSWERS = ("Our team read it.", "Our team read 5.")
PAIRS = [Pair(row["id"], place, row["text"], ANSWERS[place % 2]) for place, row in enumerate(drafted.rows(36))]
TRAIN, DEV = PAIRS[:20], PAIRS[20:]
OPTIONS = RewriterOptions(sft=Plan(20, 1e-2, 20), dpo=Plan(6, 2e-3, 6), grpo=Plan(6, 2e-3, 2))


class Interrupted(Exception):
    pass


def policy_of(bundle, **changes):
    spec = bundle.spec_of("rewriter", RewriterSpec)
    return Policy(bundle, spec.signature, changed_settings(Overrides(changes), spec.settings.model_dump()))


@pytest.fixture(scope="module")
def stages(tmp_path_factory, rewriter, facts_guard):
    home, policy = Home(tmp_path_factory.mktemp("stages")), policy_of(rewriter, prompt={"template": "{text}:"})
    return Stages(home, policy, Reward([load_guard(facts_guard)]), TRAIN, OPTIONS, untracked)


@pytest.fixture(scope="module")
def taught(stages):
    return stages.run("sft", stages.policy.start)[-1]


def ladder_of(stages, *checkpoints):
    ladder = Ladder(stages.home, stages.reward, DEV, 6, 0, untracked)
    for checkpoint in checkpoints:
        ladder.measure(checkpoint, stages.policy)
    return ladder


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_raises_the_reward_on_drafts_that_it_never_saw(stages, taught, stage):
    before = stages.policy.start if stage == "sft" else taught
    after = stages.run(stage, before)[-1]
    assert ladder_of(stages, before, after).rungs[after].gain.low > 0


def test_a_batch_taken_in_parts_teaches_what_the_whole_does(stages, tmp_path, monkeypatch):
    monkeypatch.setattr("lab.training.rewriter.policy.has_bf16", lambda: False)
    monkeypatch.setattr("lab.training.trainer.has_bf16", lambda: False)
    learnt = []
    for at_once in (2, 8):
        monkeypatch.setattr("lab.training.rewriter.stages._TEXTS_AT_ONCE", at_once)
        own = replace(stages, home=Home(tmp_path / str(at_once)), options=replace(OPTIONS, sft=Plan(5, 1e-3, 8)))
        [rung] = own.run("sft", own.policy.start)
        learnt.append(load_file(rung.adapters[-1] / "adapter_model.safetensors"))
    torch.testing.assert_close(*learnt, atol=1e-4, rtol=0)


def test_dpo_prefers_the_best_passing_sample_or_else_the_human_target(stages):
    pair, sound = TRAIN[0], Review(changed=0.5)
    copy, unchanged = Scored("copy", -8, Review("copied")), Scored("unchanged", 0, Review())
    samples = [Scored("fair", -2, sound), copy, Scored("good", -1, sound), unchanged]
    assert [each.text for each in preference(pair, samples, stages.reward)] == ["good", "copy"]
    assert [each.text for each in preference(pair, [unchanged, copy], stages.reward)] == [pair.target, "copy"]
    assert preference(pair, [Scored("a", -1, sound), Scored("b", -1.2, sound)], stages.reward) is None


def test_the_ladder_keeps_the_best_checkpoint_and_not_the_last(stages, taught):
    ruinous = replace(stages, options=replace(OPTIONS, sft=Plan(2, 0.9, 8)))
    assert ladder_of(stages, stages.policy.start, taught, *ruinous.run("sft", taught)).best == taught


@pytest.mark.parametrize("stage", STAGES)
def test_an_interrupted_stage_goes_on_to_the_same_weights(stages, taught, tmp_path, monkeypatch, stage):
    monkeypatch.setitem(SAVE_EVERY, stage, 2)
    options, seen = replace(OPTIONS, **{stage: Plan(4, 2e-3, 2)}, samples=4), []

    def run(home, stop_after=None):
        def progress(done):
            seen.append(done)
            if len(seen) == stop_after:
                raise Interrupted

        def track(step, total):
            return contextlib.nullcontext(progress) if step == stage.upper() else untracked(step, total)

        seen.clear()
        [rung] = replace(stages, home=Home(tmp_path / home), options=options, track=track).run(stage, taught)
        return load_file(rung.adapters[-1] / "adapter_model.safetensors")

    whole = run("whole")
    with pytest.raises(Interrupted):
        run("cut", stop_after=3)
    torch.testing.assert_close(run("cut"), whole, rtol=0, atol=0)
    assert len(seen) == 2
    run("cut")
    assert not seen


def test_training_sends_nothing_to_the_hub_and_prints_nothing(stages, monkeypatch, capfd):
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "is_offline_mode", lambda: False)
    monkeypatch.setattr(huggingface_hub.utils._telemetry, "_start_telemetry_thread", lambda: sent.append(1))
    replace(stages, options=replace(OPTIONS, sft=Plan(1, 1e-3, 2))).run("sft", stages.policy.start)
    assert (sent, capfd.readouterr().out) == ([], "")


def test_blame_is_shared_out_as_worked_on_paper():
    ends, blamed = [2, 4, 6, 8], [(5, 6)]
    assert grpo.token_weights(ends, blamed, -1) == pytest.approx([2 / 3, 2 / 3, 2, 2 / 3])
    assert grpo.token_weights(ends, blamed, 1) == pytest.approx([1.2, 1.2, 0.4, 1.2])
    assert grpo.token_weights(ends, [], -1) == [1] * 4


def test_grpos_loss_pushes_three_times_as_hard_on_the_sentence_with_the_error(stages, monkeypatch):
    sound, wrong = "Our file was read.", " It had 50 lines."
    texts, policy, slopes = [sound + wrong, f"{sound} It had 40 lines in it."], stages.policy, []
    samples = [Sample(policy.answer(text), Completion(text=text, finished=True), 1) for text in texts]
    monkeypatch.setattr(policy, "sample", lambda *_: [samples])
    usual = grpo.CreditingTrainer._get_per_token_logps_and_entropies

    def watched(*given, **named):
        found = usual(*given, **named)
        found[0].register_hook(slopes.append)
        return found

    monkeypatch.setattr(grpo.CreditingTrainer, "_get_per_token_logps_and_entropies", watched)
    pair = Pair("id", 0, "Additionally, the document, which comprised 40 lines, underwent examination.", "")
    replace(stages, pairs=[pair], options=replace(OPTIONS, grpo=Plan(1, 1e-3, 1), samples=2)).run("grpo", policy.start)
    worse, better = sorted(slopes[0], key=lambda row: -row.sum())
    first, both = (len(policy.answer(text)) - 1 for text in (sound, sound + wrong))
    assert (worse[: both + 1] / worse[0]).tolist() == pytest.approx([1] * first + [3] * (both - first) + [1])
    assert worse[0] > 0 > better[0] == better[first]


def test_the_cpus_head_gives_trls_own_log_probabilities_and_gradients(stages):
    model = get_peft_model(stages.policy.start.merged(), LoraConfig(init_lora_weights=False))
    tokens = torch.randint(5, 1000, (6, 40), generator=torch.Generator().manual_seed(0))
    mask = torch.arange(40) >= torch.arange(6)[:, None]
    inputs = {"input_ids": tokens, "attention_mask": mask, "labels": tokens.masked_fill(torch.arange(40) < 9, -100)}
    found = []
    for use in add_fused_lm_head, use_cpu_head:
        use(model.get_base_model(), 0.8)
        output = model(**inputs, fused_lm_head=True)
        learnt = [each for each in model.parameters() if each.requires_grad]
        found.append([output.loss, output.log_probs, *torch.autograd.grad(output.loss, learnt)])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)


def test_training_samples_what_the_service_would_write(home, rewriter):
    changes = {"sampling": {"temperature": 0, "copy_bias": 2}, "prompt": {"template": "Say {text}:", "stop": ["th"]}}
    bundle, texts = with_rewriter_settings(home, rewriter, Overrides(changes)), ["Hi.", *(p.draft for p in DEV[:4])]
    policy, served = policy_of(bundle), load_writer(bundle).draft(texts, 2, 0)
    own = policy.sample(policy.start.merged(), texts, 2, Sampling(**changes["sampling"]), 0)
    assert [[(s.completion.text, s.completion.finished) for s in group] for group in own] == [
        [(each.text.strip(), each.finished) for each in group] for group in served
    ]
