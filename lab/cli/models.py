"""`lab models`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from lab.cli import common

if TYPE_CHECKING:
    from lab.models.listing import Listing, Model

# As in labcore.engine, which is too slow to import for --help.
Kind = Literal["detector", "language-model", "embedder", "judge", "guard", "rewriter"]
ZeroShot = Literal["likelihood", "fast-detect-gpt", "binoculars"]

app = common.group("Add, install and inspect models.")


@app.command()
def add(
    name: str,
    source: Annotated[str, Option("--from", help="A hub name, a folder, a stored model, or a rewriter's MODEL@URL.")],
    kind: Annotated[Kind, Option(help="What the model is for.")] = "detector",
    revision: Annotated[str | None, Option(help="The hub commit. [default: the latest, which is then pinned]")] = None,
    ai_label: Annotated[list[str] | None, Option(help="The label that means AI, by name or index.")] = None,
    settings: Annotated[Path | None, Option(help="TOML: windows, normalisation, calibration, bands.")] = None,
    method: Annotated[ZeroShot | None, Option(help="Make a detector of a language model, without training.")] = None,
    observer: Annotated[str | None, Option(metavar="NAME[@COMMIT]", help="The method's second language model.")] = None,
    base: Annotated[
        str | None, Option(metavar="NAME[@COMMIT]", help="An edit detector's base. [default: its adapter's]")
    ] = None,
    good_label: Annotated[str | None, Option(help="A judge's or guard's label for entailed or acceptable.")] = None,
    embedder: Annotated[str, Option(help="The stored model that aligns sentences for one of meaning.")] = "minilm",
    quantise: Annotated[bool, Option("--quantise", help="Give a rewriter 8-bit weights.")] = False,
    replace: common.Replace = False,
    as_json: common.Json = False,
) -> None:
    """Turn a Hugging Face model into a bundle."""
    with common.session(as_json) as session:
        from lab.models.adding import add_model
        from lab.models.listing import Model

        bundle = add_model(
            session.home,
            name,
            source,
            kind=kind,
            revision=revision,
            ai_label=ai_label or (),
            settings=settings,
            method=method,
            observer=observer,
            base=base,
            good_label=good_label,
            embedder=embedder,
            quantise=quantise,
            replace=replace,
        )
        session.show(Model.of(name, bundle), render_model)


@app.command()
def install(
    names: Annotated[
        list[str] | None, Argument(help="[default: starter, roberta-openai, the rewriter and the guards]")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Download and build the built-in models."""
    with common.session(as_json) as session:
        from lab.models import catalogue
        from lab.models.listing import Listing, Model

        models = [Model.of(name, catalogue.install(session.home, name)) for name in names or catalogue.USUAL]
        session.show(Listing(models=models), _render_listing)


@app.command("list")
def list_(as_json: common.Json = False) -> None:
    """List the stored models."""
    with common.session(as_json) as session:
        from lab.models.listing import list_models

        session.show(list_models(session.home), _render_listing)


@app.command()
def show(name: str, as_json: common.Json = False) -> None:
    """Verify a model, and print its settings as a settings file."""
    with common.session(as_json) as session:
        from lab.models.catalogue import find_model
        from lab.models.listing import Model

        bundle = find_model(session.home, name)
        bundle.verify()
        session.show(Model.of(name, bundle), render_model)


def render_model(model: Model) -> str:
    from lab.models.settings_file import settings_toml

    origin = "@".join(filter(None, [model.origin.model, model.origin.revision]))
    facts = {"name": model.name, "kind": model.kind, "digest": model.digest, "path": model.path, "from": origin}
    if labels := getattr(model.signature, "labels", None):
        facts["labels"] = ", ".join(labels)
    comments = [f"# {key:7}{common.printable(str(value))}" for key, value in facts.items()]
    return "\n".join([*comments, "", settings_toml(model.settings).rstrip()])


def _render_listing(listing: Listing) -> str:
    rows = [[model.name, model.kind, model.digest[:12], model.origin.model] for model in listing.models]
    rows += [[name, "-", "-", "built in; installed on first use"] for name in listing.not_installed]
    return common.table([["name", "kind", "digest", "from"], *rows], left=4)
