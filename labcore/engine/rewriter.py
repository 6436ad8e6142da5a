"""Everything besides its files that decides what a rewriter drafts."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from labcore.engine.completions import Endpoint, Message
from labcore.engine.restyle import Rates
from labcore.engine.values import Value

SLOT = "{text}"


class Prompt(Value):
    """A template that is completed as it stands, or the messages of a chat. `{text}` marks the text's place."""

    template: str | None = None
    messages: tuple[Message, ...] | None = None
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = Field(default=(), max_length=4)

    @model_validator(mode="after")
    def _has_one_slot(self) -> Self:
        if (self.template is None) == (self.messages is None):
            raise ValueError("give either a template or messages")
        parts = [self.template or "", *(message.content for message in self.messages or ())]
        if sum(part.count(SLOT) for part in parts) != 1:
            raise ValueError(f"the prompt must hold {SLOT} exactly once")
        return self

    def of(self, text: str) -> str | list[Message]:
        if self.template is not None:
            return self.template.replace(SLOT, text)
        return [Message(role=each.role, content=each.content.replace(SLOT, text)) for each in self.messages or ()]


class Sampling(Value):
    temperature: float = Field(default=0.8, ge=0)
    top_p: float = Field(default=0.95, gt=0, le=1)
    copy_bias: float = Field(default=0.0, description="Added to the logit of each token that the text holds.")


class Local(Value):
    """A graph with a key-value cache."""

    engine: Literal["local"] = "local"
    template: str  # the prompt, after any chat template and with any start token
    stop_tokens: tuple[int, ...]
    max_tokens: int
    head_size: int
    quantised_from: str | None = None  # the original's digest


class Remote(Endpoint):
    engine: Literal["server"] = "server"


class Rules(Value):
    engine: Literal["rules"] = "rules"
    rates: Rates


class RewriterSettings(Value):
    prompt: Prompt | None = None
    sampling: Sampling = Sampling()
    unit: Literal["paragraph", "sentence"] = Field(default="paragraph", description="What the model is given at once.")
    candidates: int = Field(default=4, ge=1, le=32)
    margin: float = Field(default=2.0, ge=0, description="How far under its threshold a guard of meaning must be.")
    fixed_qualifiers: bool = Field(default=False, description="None may be dropped, added or moved past other words.")
    choose: Literal["safest", "lowest-score"] = "safest"


class RewriterSpec(Value):
    signature: Local | Remote | Rules = Field(discriminator="engine")
    settings: RewriterSettings

    @model_validator(mode="after")
    def _every_setting_applies(self) -> Self:
        rules = isinstance(self.signature, Rules)
        if rules and (self.settings.prompt or self.settings.sampling != Sampling()):
            raise ValueError("a rule-based rewriter has no prompt and no sampling")
        if not rules and not self.settings.prompt:
            raise ValueError("a model needs a prompt")
        if isinstance(self.signature, Remote) and self.settings.sampling.copy_bias:
            raise ValueError("copy_bias needs a model that the lab runs itself")
        return self
