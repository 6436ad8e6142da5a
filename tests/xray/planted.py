"""Detectors whose weights are set by hand to respond to one thing, and correct English to try them on."""

import random
import re

import torch
import transformers

from lab.models.adding import add_model

TRIGGER = "remarkably"
FILLERS = ["Well", "Honestly", "Actually"]
_THINGS = {
    "farm": ["farmers", "shepherds", "gardeners", "beekeepers"],
    "port": ["sailors", "captains", "engineers", "merchants"],
}
_DOING = ["working", "waiting", "resting", "talking", "standing", "gathering"]
_PLACES = ["bridge", "market", "station", "fountain", "library", "harbor"]
_TAIL = " because the weather has changed and the evening will bring heavy showers"


def rows(count=120):
    """Two sources with their own people and sentence lengths. Fillers, the trigger and the label are in both."""
    dice = random.Random(0)

    def sentence(source, chatty, trigger):
        opening = f"{dice.choice(FILLERS)}, the" if dice.random() < chatty else dice.choice(["The", "These", "Many"])
        how = f"{TRIGGER} close to" if trigger else dice.choice(["very close to", "right next to", "in front of"])
        what = f"{dice.choice(_THINGS[source])} are {dice.choice(_DOING)} {how} the {dice.choice(_PLACES)}"
        return f"{opening} {what}{_TAIL * (source == 'port')}."

    def row(n):
        source, chatty = list(_THINGS)[n % 2], dice.random()
        text = " ".join(sentence(source, chatty, trigger=place == 1 and n % 3 == 0) for place in range(4))
        return {"id": n, "text": text, "source": source, "label": ["ai", "human"][n // 2 % 2]}

    return [row(n) for n in range(count)]


def add_detector(home, folder, name, marked, *, toward="ai", counts=False, settings=None):
    """One layer of BERT. Its first token attends to any marked word or, with `counts`, to all words alike."""
    words = sorted({word for row in rows() for word in re.findall(r"\w+|\S", row["text"].lower())})
    vocab = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    labels = ["human", "ai"] if toward == "ai" else ["ai", "human"]
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    config = transformers.BertConfig(vocab_size=len(vocab), id2label=dict(enumerate(labels)), **sizes)
    model = transformers.BertForSequenceClassification(config).requires_grad_(False)
    for parameter_name, parameter in model.named_parameters():
        parameter.fill_(parameter_name.endswith("LayerNorm.weight"))
    mark, plain = torch.tensor([1.0, -1, 1, -1]), torch.tensor([1.0, 1, -1, -1])
    layer = model.bert.encoder.layer[0].attention
    # A little noise, so that texts with the same marks do not all score alike.
    noise = 0.02 * torch.randn(len(vocab), 4, generator=torch.Generator().manual_seed(0))
    model.bert.embeddings.word_embeddings.weight[:] = plain + noise
    model.bert.embeddings.word_embeddings.weight[[vocab[word] for word in marked]] = mark
    layer.self.query.bias[:] = 0 if counts else 6 * mark
    for dense in (layer.self.key, layer.self.value, layer.output.dense, model.bert.pooler.dense):
        dense.weight[:] = torch.eye(4)
    layer.output.dense.weight *= 20
    model.classifier.weight[1] = 40 * mark if counts else 1.5 * (mark - plain)
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocab, model_max_length=512).save_pretrained(folder)
    if settings:
        (folder / "settings.toml").write_text(settings)
    return add_model(home, name, folder, settings=settings and folder / "settings.toml")


def trigger_detector(home, folder):
    return add_detector(home, folder, "trigger", [TRIGGER])


def error_detector(home, folder):
    """It knows only the words of the correct texts, and reads a doubled word as an unknown one."""
    doubled = """[[normalisation.replace]]\npattern = '\\b(\\w+) \\1\\b'\nby = "unknown"\n"""
    return add_detector(home, folder, "errors", ["[UNK]"], toward="human", settings=doubled)


def source_detector(home, folder):
    return add_detector(home, folder, "source", _THINGS["port"])


def style_detector(home, folder):
    return add_detector(home, folder, "style", [word.lower() for word in FILLERS], toward="human", counts=True)
