"""The options that say how to read a file, each declared once. Typer has no groups of options, so these are spelt out.

@file_options.expanded
def score(file: str, *, read: file_options.Read) -> None: ...
"""

import inspect
from collections.abc import Callable
from dataclasses import Field, dataclass, fields
from functools import wraps
from typing import Annotated, Any

from typer import Option

from lab.files.options import LabelOptions, PairOptions, ReadOptions

_HELP = {
    "text_column": "The column of texts, or its number if there is no header. [default: text]",
    "id_column": "The column of ids. [default: id, or the row's number]",
    "format": "How to read the file; `lines` is a text to a line.",
    "encoding": "The file's encoding, if it is not UTF-8 or UTF-16: cp1252, say.",
    "sheet": "The sheet of an xlsx workbook.",
    "label_column": "The column that says human or ai. [default: label]",
    "group_column": "The column that ties related texts together. [default: group]",
    "ai_value": "The label of AI texts, if it is another word or a number.",
    "human_value": "The label of human texts, likewise.",
    "source_text_column": "The column of original texts. [default: source_text]",
    "rewrite_column": "The column of rewrites. [default: rewrite]",
}


@dataclass(frozen=True)
class Group:
    """Marks a parameter whose dataclass gives an option for each field, but for those that a command has no use for."""

    without: tuple[str, ...] = ()


Read = Annotated[ReadOptions, Group()]
ReadTexts = Annotated[ReadOptions, Group(without=("id_column",))]
ReadPairs = Annotated[ReadOptions, Group(without=("text_column",))]
ReadRows = Annotated[ReadOptions, Group(without=("text_column", "id_column"))]
Labels = Annotated[LabelOptions, Group()]
Pairs = Annotated[PairOptions, Group()]
GroupColumn = Annotated[str | None, Option(help=_HELP["group_column"])]


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with each group's options in the group's place."""
    given = inspect.signature(command).parameters
    groups = {name: options for name, parameter in given.items() if (options := _options_of(parameter))}

    @wraps(command)
    def gathering(**values: Any) -> None:
        for name, options in groups.items():
            values[name] = given[name].annotation.__origin__(**{each.name: values.pop(each.name) for each in options})
        command(**values)

    spelt_out = [each for name, parameter in given.items() for each in groups.get(name, [parameter])]
    gathering.__signature__ = inspect.Signature(spelt_out)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in spelt_out}
    return gathering


def _options_of(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    match getattr(parameter.annotation, "__metadata__", None):
        case [Group(without)]:
            return [_option(each) for each in fields(parameter.annotation.__origin__) if each.name not in without]
    return []


def _option(field: Field[Any]) -> inspect.Parameter:
    annotation = Annotated[field.type, Option(help=_HELP[field.name])]  # type: ignore[name-defined]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)
