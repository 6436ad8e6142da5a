"""Real architectures at a size that exports in seconds, and what transformers itself makes of them."""

import json
from functools import cache

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from lab import samples

WINDOW = 64


def corpus():
    return [*samples.model_written(), *samples.human_written(60)]


@cache
def tokenizer(family, window=WINDOW):
    if family == "bart":
        return tokenizer("roberta", window)
    if family in ("roberta", "gpt2"):
        trained = ByteLevelBPETokenizer()
        trained.train_from_iterator(corpus(), 1500, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
        model = json.loads(trained.to_str())["model"]
        kind = transformers.RobertaTokenizer if family == "roberta" else transformers.GPT2Tokenizer
        extra = {} if family == "roberta" else {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
        return kind(vocab=model["vocab"], merges=list(map(tuple, model["merges"])), model_max_length=window, **extra)
    words = sorted({word for text in corpus() for word in text.lower().split() if word.isalpha()})
    letters = [*"abcdefghijklmnopqrstuvwxyz.,"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{each}" for each in letters), *words]
    vocab = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    return transformers.BertTokenizer(vocab=vocab, model_max_length=window)


def save_model(
    folder, family="roberta", labels=("human", "ai"), seed=0, window=WINDOW, lean=None, sharpness=1, **options
):
    """With `lean=(label, share)`, that label wins for about that share of short texts."""
    tokens = tokenizer(family, window)
    sizes = {
        "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
        "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "bos_token_id": 0, "eos_token_id": 2},
    }.get(family, {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64})
    if family == "deberta-v2":  # as DeBERTa-v3 is set up
        sizes |= {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]}
        sizes |= {"position_biased_input": False, "share_att_key": True, "pooler_hidden_size": 32}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokens),
        max_position_embeddings=window + 2 * (family == "roberta"),
        id2label=dict(enumerate(labels)),
        **{"initializer_range": 0.3} | sizes | options,  # large enough for scores to spread over the bands
    )
    torch.manual_seed(seed)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval().requires_grad_(False)
    if lean:
        own = labels.index(lean[0])
        logits = torch.cat([model(**tokens(text[:90], return_tensors="pt")).logits for text in corpus()])
        others = torch.cat([logits[:, :own], logits[:, own + 1 :]], 1).logsumexp(1)
        model.classifier.out_proj.bias[own] += (others - logits[:, own]).quantile(lean[1])
        for parameter in model.classifier.out_proj.parameters():
            parameter *= sharpness
    model.save_pretrained(folder)
    tokens.save_pretrained(folder)
    return folder


class Production:
    """A detector written with plain transformers, as a team's own server would be."""

    def __init__(self, folder, **options):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, **options).eval()

    def logits(self, text, **options):
        """A row for each window."""
        encoded = self.tokenizer([text], truncation=True, **options)["input_ids"]
        with torch.inference_mode():
            return torch.cat([self.model(input_ids=torch.tensor([ids])).logits for ids in encoded]).float()

    def log_odds(self, text, **options):
        logits = self.logits(text, **options)
        return (logits[:, 1] - logits[:, 0]).tolist()

    def probability(self, text, **options):
        return self.logits(text, **options).softmax(-1)[0, 1].item()


def save_language_model(folder, family="gpt2", window=WINDOW, seed=0, **options):
    tokens = tokenizer("gpt2", window)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": len(tokens)}
    if family == "llama":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 64}
    config = transformers.AutoConfig.for_model(
        family, max_position_embeddings=window, bos_token_id=0, eos_token_id=2, initializer_range=0.3, **sizes | options
    )
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokens.save_pretrained(folder)
    return folder
