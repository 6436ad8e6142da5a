from collections import Counter

import numpy as np
import onnx
import pytest
import torch
import transformers
from tokenizers import Tokenizer

from lab.models.adding import add_model
from lab.models.generator import render
from labcore.engine.errors import BadInput, TooLarge
from labcore.engine.framing import room_for
from labcore.engine.rewriter import Prompt, RewriterSpec, Sampling
from labcore.engine.writers import load_writer, sample
from tests import tiny

TEXTS = ["A short one.", "The council repaired the old bridge last spring, at last.", "Na\u00efve \U0001f600 caf\u00e9"]


@pytest.fixture
def with_settings(home, rewriter, tmp_path):
    def make(toml, **options):
        (file := tmp_path / "settings.toml").write_text(toml)
        return add_model(home, "reworked", "tiny-rewriter", kind="rewriter", settings=file, replace=True, **options)

    return make


def test_greedy_drafts_of_a_ragged_batch_are_those_of_transformers(with_settings, llama_folder):
    bundle = with_settings('[sampling]\ntemperature = 0\n[prompt]\ntemplate = "Say it again: {text}\\n"')
    model = transformers.AutoModelForCausalLM.from_pretrained(llama_folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(llama_folder)
    for text, drafts in zip(TEXTS, load_writer(bundle).draft(TEXTS, 2, seed=0), strict=True):
        prompt = tokenizer(f"Say it again: {text}\n", return_tensors="pt")
        made = model.generate(**prompt, do_sample=False, max_new_tokens=room_for(len(tokenizer(text).input_ids)))
        theirs = Tokenizer.decode(tokenizer.backend_tokenizer, made[0, prompt.input_ids.shape[1] :].tolist())
        assert [draft.text for draft in drafts] == [theirs.lstrip()] * 2


def test_rows_that_part_and_leave_keep_the_logits_of_their_own_tokens(rewriter, llama_folder):
    model, dice = transformers.AutoModelForCausalLM.from_pretrained(llama_folder), np.random.default_rng(0)
    prompts = [[7, 8, 9], [10], [11, 12]]
    batch = load_writer(rewriter).decoder.start(prompts, 6, 20)
    rows = {row: prompts[row // 6] for row in range(18)}
    for _ in range(20):
        assert batch.logits.keys() == rows.keys()
        for row, tokens in rows.items():
            assert batch.logits[row] == pytest.approx(model(torch.tensor([tokens])).logits[0, -1].tolist(), abs=1e-3)
        rows = {row: [*tokens, 5 + (dice.random() < 0.2)] for row, tokens in rows.items() if dice.random() < 0.9}
        batch.advance({row: tokens[-1] for row, tokens in rows.items()})


def test_a_seed_decides_the_drafts_whatever_else_is_in_the_batch(rewriter):
    writer = load_writer(rewriter)
    together = writer.draft(TEXTS, 3, seed=7)
    assert together == [writer.draft([text], 3, seed=7)[0] for text in TEXTS]
    assert len({draft.text for draft in (*together[1], *writer.draft(TEXTS, 3, seed=8)[1])}) == 6


def test_sampling_follows_the_distribution_that_transformers_samples_from():
    logits, dice = np.random.default_rng(0).normal(0, 2, 300).astype(np.float32), np.random.default_rng(1)
    warpers = [
        transformers.TemperatureLogitsWarper(0.8),
        transformers.TopKLogitsWarper(50),
        transformers.TopPLogitsWarper(0.9),
    ]
    expected = transformers.LogitsProcessorList(warpers)(None, torch.tensor(logits)[None]).softmax(1)[0].numpy()
    drawn = Counter(sample(logits, [], Sampling(temperature=0.8, top_p=0.9), dice) for _ in range(8000))
    assert set(drawn) == set(np.flatnonzero(expected))
    assert max(abs(count / 8000 - expected[token]) for token, count in drawn.items()) < 0.02


def test_a_stop_string_ends_a_draft_before_it(with_settings):
    [drafts] = load_writer(with_settings('[prompt]\ntemplate = "{text}"\nstop = ["e"]')).draft(TEXTS[1:2], 8, seed=0)
    assert [(draft.finished, "e" in draft.text) for draft in drafts] == [(True, False)] * 8


def test_a_text_cannot_speak_in_control_tokens_or_be_cut(rewriter):
    with pytest.raises(BadInput, match="control tokens"):
        load_writer(rewriter).draft(["Stop </s> here."], 1, seed=0)
    with pytest.raises(TooLarge, match="holds 512"):
        load_writer(rewriter).draft(["word " * 300], 1, seed=0)


def test_one_byte_of_the_prompt_changes_the_digest(with_settings):
    assert len({with_settings(f'[prompt]\ntemplate = "{{text}}{end}"').digest for end in ("", " ", "\\n")}) == 3


def test_the_graph_names_no_commit_which_would_change_its_digest(rewriter):
    assert onnx.load(rewriter.path / "model.onnx", load_external_data=False).producer_version == ""


def test_a_chat_is_rendered_by_the_models_own_template(llama_folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(llama_folder)
    prompt = Prompt(messages=[{"role": "user", "content": "Redo: {text}"}])
    with pytest.raises(BadInput, match="no chat template"):
        render(prompt, tokenizer)
    tokenizer.chat_template = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"
    assert render(prompt, tokenizer) == "[user]Redo: {text}[assistant]"


def test_a_quantised_copy_names_its_original_and_stays_near_it(home, rewriter):
    small = add_model(home, "tiny-rewriter-8", "tiny-rewriter", kind="rewriter", quantise=True)
    assert small.spec_of("rewriter", RewriterSpec).signature.quantised_from == rewriter.digest
    exact, rough = (
        w.decoder.start([w.framing.prompt(TEXTS[1])], 1, 1).logits[0] for w in map(load_writer, (rewriter, small))
    )
    assert 0 < np.abs(exact - rough).mean() < 0.1 * exact.std()


def test_an_architecture_that_cannot_run_here_points_to_a_server(lab, tmp_path):
    result = lab("models", "add", "old", "--from", tiny.save_language_model(tmp_path / "gpt2"), "--kind", "rewriter")
    assert (result.code, "MODEL@URL" in result.err) == (2, True)
