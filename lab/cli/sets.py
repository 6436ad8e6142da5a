"""`lab sets`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lab.cli import common, file_options

if TYPE_CHECKING:
    from lab.sets import SetListing, SetSummary

app = common.group("Freeze dev and test splits, and check them.")

_TELLING = 0.7


@app.command(cls=common.Command)
@file_options.expanded
def build(
    name: str,
    files: Annotated[list[str], Option("--from", metavar="FILE...", help="Labelled texts.")],
    dev: Annotated[int, Option(min=0, help="Rows in the dev split.")],
    test: Annotated[int, Option(min=0, help="Rows in the test split.")],
    exclude: common.Exclude = None,
    seed: int = 0,
    medium_from: Annotated[int, Option(min=2, help="The words in the shortest medium text.")] = 100,
    long_from: Annotated[int, Option(help="The words in the shortest long text.")] = 300,
    keep_spacing: Annotated[bool, Option("--keep-spacing", help="Do not repair `do n't` and the like.")] = False,
    *,
    labels: file_options.Labels,
    read: file_options.Read,
    as_json: common.Json = False,
) -> None:
    """Draw a set from labelled files, audit it for tells, and freeze it."""
    with common.session(as_json) as session:
        from lab.sets import build_set
        from testsets.sampling import Request

        request = Request(
            dev=dev, test=test, seed=seed, medium_from=medium_from, long_from=long_from, repair_spacing=not keep_spacing
        )
        summary = build_set(
            session.home,
            name,
            files,
            request,
            exclude=exclude or (),
            read=read,
            labels=labels,
        )
        session.show(summary, _render)


@app.command()
@file_options.expanded
def edits(
    files: common.EditFiles,
    out: common.OutPath,
    embedder: common.EmbedderName = "minilm",
    *,
    pairs: file_options.Pairs,
    labels: file_options.Labels,
    read: file_options.ReadRows,
    no_cache: common.NoCache = False,
    as_json: common.Json = False,
) -> None:
    """Label originals and edits, with each edit's magnitude, as rows to build a set from."""
    with common.session(as_json) as session:
        from lab.magnitudes import label_edits

        summary = label_edits(
            session.home,
            files,
            out,
            embedder,
            read=read,
            labels=labels,
            columns=pairs,
            cache=not no_cache,
            track=common.track,
        )
        counts = f"{summary.originals:,} originals, {summary.edits:,} edits and {summary.others:,} other texts"
        session.show(
            summary, lambda _: f"Wrote {counts} to {out}. The median edit moved {summary.median_magnitude:.3f}."
        )


@app.command()
def show(name: str, as_json: common.Json = False) -> None:
    """Verify a set, and describe it."""
    with common.session(as_json) as session:
        from lab.sets import describe_sets

        session.show(describe_sets(session.home, [name]).sets[0], _render)


@app.command()
def verify(
    name: Annotated[str | None, Argument(help="[default: every set]")] = None, as_json: common.Json = False
) -> None:
    """Check every row against its hash, and exit 1 if any changed."""
    with common.session(as_json) as session:
        from lab.sets import describe_sets
        from labcore.engine.errors import Refused

        listing = describe_sets(session.home, [name] if name else [])
        if not listing.sets:
            raise Refused("there are no sets to verify")
        verdict = "\n".join(f"{each.name} is as it was frozen: {each.digest}" for each in listing.sets)
        session.show(listing.sets[0] if name else listing, lambda _: verdict)


@app.command("list")
def list_(as_json: common.Json = False) -> None:
    """List the sets."""
    with common.session(as_json) as session:
        from lab.sets import describe_sets

        session.show(describe_sets(session.home), _render_listing)


def _render_listing(listing: SetListing) -> str:
    rows = [[s.name, s.digest[:12], s.splits["dev"].rows, s.splits["test"].rows, len(s.looks)] for s in listing.sets]
    return common.table([["name", "digest", "dev", "test", "systems that saw test"], *rows], left=2)


def _render(summary: SetSummary) -> str:
    supply = summary.supply
    lines = [
        f"{summary.name} {summary.digest}",
        f"Drawn with seed {summary.request.seed} from {supply.rows:,} rows. Left out: {supply.repeats:,} repeats, "
        f"{supply.contradictions:,} texts with both labels, {supply.excluded:,} excluded candidates.",
    ]
    for name, split in summary.splits.items():
        if not split.rows:
            continue
        lowest = split.lowest_certifiable_false_alarms
        repaired = " and ".join(f"{count:,} {label}" for label, count in split.repaired.items()) or "no"
        lines += [
            f"\n{name}: {split.path}",
            f"  {split.rows:,} rows: {', '.join(f'{count:,} {stratum}' for stratum, count in split.strata.items())}",
            f"  tokenised spacing repaired in {repaired} texts",
            f"  {split.independent_humans:,} independent human texts can certify "
            + (f"a false-alarm rate of {lowest:.2%} at best" if lowest else "no false-alarm rate"),
        ]
    if summary.tells:
        rows = [[tell, auroc, "a strong tell" * (auroc.low >= _TELLING)] for tell, auroc in summary.tells.items()]
        lines += ["\nAUROC from the surface alone (0.5 or less tells nothing):", common.table(rows, "  ", left=3)]
    else:
        lines.append("\nNo audit for tells: it takes ten groups or more, with both labels among them.")
    return "\n".join([*lines, "", common.render_looks(summary.looks)])
