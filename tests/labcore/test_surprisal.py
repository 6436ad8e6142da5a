import onnx
import pytest
import torch
import transformers

from lab.models.adding import add_model
from labcore.engine.errors import BadInput
from labcore.engine.surprisal import LanguageModel
from tests import tiny


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def models(request, home, tmp_path_factory):
    folder = tiny.save_language_model(tmp_path_factory.mktemp("lm"), request.param)
    ours = LanguageModel(add_model(home, f"lm-{request.param}", folder, kind="language-model"))
    return ours, transformers.AutoModelForCausalLM.from_pretrained(folder).eval(), tiny.tokenizer("gpt2")


def nats(model, ids):
    with torch.inference_mode():
        logits = model(torch.tensor([ids])).logits[0, :-1]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(ids[1:]), reduction="none").tolist()


def test_surprisal_is_transformers_loss_whatever_the_batch(models, short):
    ours, theirs, tokenizer = models
    found = ours.surprisal(short)
    losses = [theirs(ids := tokenizer(text, return_tensors="pt").input_ids, labels=ids).loss.item() for text in short]
    assert [each.nats for each in found] == pytest.approx(losses, abs=1e-4)
    assert found == [ours.surprisal([text])[0] for text in short]


def test_each_token_of_a_long_text_is_counted_once_with_context(models, long):
    ours, theirs, tokenizer = models
    ids, context = tokenizer(long[0]).input_ids, tiny.WINDOW // 4
    each = nats(theirs, ids[: tiny.WINDOW])
    while len(each) < len(ids) - 1:
        first = len(each) + 1 - context
        each += nats(theirs, ids[first : first + tiny.WINDOW])[context - 1 :]
    [found] = ours.surprisal(long[:1])
    assert found.tokens == len(ids) - 1 > 2 * tiny.WINDOW
    assert found.nats == pytest.approx(sum(each) / len(each), abs=1e-4)


def test_one_token_has_a_surprisal_and_an_empty_text_an_error(models):
    ours, theirs, tokenizer = models
    one, empty = ours.surprisal(["a", " "])
    assert one.nats == pytest.approx(nats(theirs, [tokenizer.bos_token_id, *tokenizer("a").input_ids])[0], abs=1e-4)
    assert (one.tokens, empty.error) == (1, "the text is empty")


def test_no_product_spans_the_vocabulary(home, tmp_path):
    folder = tiny.save_language_model(tmp_path, "gpt2", vocab_size=9_000)
    graph = onnx.load(add_model(home, "wide", folder, kind="language-model").graph, load_external_data=False).graph
    widths = [
        value.type.tensor_type.shape.dim[-1].dim_value for value in graph.value_info if value.type.tensor_type.shape.dim
    ]
    assert max(widths) == 2048


def test_a_model_of_another_kind_is_refused_by_name(lab, bundle, language_model):
    with pytest.raises(BadInput, match="is a detector, and this needs a language-model"):
        LanguageModel(bundle)
    result = lab("score", "-", "--out", "o.jsonl", "--detector", "tiny-lm", stdin="Some text.")
    assert (result.code, "is a language-model, and this needs a detector" in result.err) == (2, True)
    assert lab("models", "show", "tiny-lm", "--json").json["kind"] == "language-model"
