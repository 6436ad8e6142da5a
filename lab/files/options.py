"""How a file is to be read, where it does not say so itself."""

from dataclasses import dataclass
from typing import Literal

Scale = Literal["probability", "percent", "log-odds"]
ScoreOf = Literal["ai", "label"]
Format = Literal["json", "csv", "parquet", "xlsx", "text", "lines"]


@dataclass(frozen=True)
class ReadOptions:
    text_column: str | None = None
    id_column: str | None = None
    format: Format | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class LabelOptions:
    label_column: str | None = None
    group_column: str | None = None
    ai_value: str = "ai"
    human_value: str = "human"


@dataclass(frozen=True)
class PairOptions:
    source_text_column: str | None = None
    rewrite_column: str | None = None
