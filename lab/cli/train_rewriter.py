"""`lab train rewriter`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from lab.cli import common, file_options
from lab.training.rewriter.options import Columns, DraftOptions, GateOptions, Plan, RewardKind, RewriterOptions, Stage

if TYPE_CHECKING:
    from lab.training.rewriter.results import TrainedRewriter

_USUAL = RewriterOptions()
_Rate = Annotated[float, Option(help="That stage's learning rate.")]
_Batch = Annotated[int, Option(min=1, max=1024, help="Pairs to each of its steps.")]


@file_options.expanded
def rewriter(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Human texts, or pairs: `original` with a model's draft in `text`.")
    ],
    name: common.NewName,
    start: Annotated[str, Option("--from", metavar="REWRITER", help="The rewriter to start from.")] = _USUAL.start,
    settings: Annotated[Path | None, Option(help="TOML: the new rewriter's prompt, unit and sampling.")] = None,
    reward: Annotated[RewardKind, Option(help="A blind run loads no detector at all.")] = _USUAL.reward,
    detector: common.DetectorName = None,
    stages: Annotated[str, Option(help="Some or all, in this order.")] = ",".join(_USUAL.stages),
    guard: Annotated[
        list[str] | None,
        Option(help="For the gate and the reward. Repeat it for more. [default: meaning, readability]"),
    ] = None,
    exclude: common.Exclude = None,
    drafter: Annotated[
        str | None, Option(metavar="NAME|MODEL@URL", help="What drafts the inputs of human texts. [default: --from]")
    ] = None,
    attempts: Annotated[int, Option(min=1, max=32, help="Drafts of each text.")] = DraftOptions.attempts,
    reordered: Annotated[
        float, Option(min=0, max=1, help="The share of texts that are drafted from reordered points.")
    ] = DraftOptions.reordered,
    most_reuse: Annotated[float, Option(min=0, max=1, help="The gate's limit.")] = GateOptions.most_reuse,
    gate_margin: Annotated[
        float, Option(min=0, help="How far under each guard's threshold a pair must be.")
    ] = GateOptions.margin,
    sft_steps: Annotated[int | None, Option(min=1, help="[default: one pass over the pairs]")] = _USUAL.sft.steps,
    sft_rate: _Rate = _USUAL.sft.learning_rate,
    sft_batch: _Batch = _USUAL.sft.batch,
    dpo_steps: Annotated[int | None, Option(min=1)] = _USUAL.dpo.steps,
    dpo_rate: _Rate = _USUAL.dpo.learning_rate,
    dpo_batch: _Batch = _USUAL.dpo.batch,
    grpo_steps: Annotated[int | None, Option(min=1)] = _USUAL.grpo.steps,
    grpo_rate: _Rate = _USUAL.grpo.learning_rate,
    grpo_batch: _Batch = _USUAL.grpo.batch,
    rung_every: Annotated[int | None, Option(min=1, help="GRPO's steps between rungs.")] = _USUAL.grpo.rung_every,
    samples: Annotated[int, Option(max=64, help="Rewrites of each draft, in DPO and GRPO.")] = _USUAL.samples,
    rank: Annotated[int, Option(min=1, max=1024, help="Of the LoRA adapters.")] = _USUAL.rank,
    dev: Annotated[int, Option(help="The most pairs to hold out for the ladder.")] = _USUAL.dev,
    seed: common.Seed = _USUAL.seed,
    replace: common.Replace = False,
    draft_column: Annotated[str | None, Option(help="The column of a model's drafts.")] = None,
    target_column: Annotated[str | None, Option(help="The column of the human texts beside them.")] = None,
    *,
    labels: file_options.Labels,
    read: file_options.ReadTexts,
    as_json: common.Json = False,
) -> None:
    """Train a rewriter by SFT, DPO and GRPO, and keep its best checkpoint. Run it again to resume."""
    with common.session(as_json) as session:
        from lab.training.rewriter.training import train_rewriter

        options = RewriterOptions(
            start=start,
            settings=settings,
            stages=tuple(cast(Stage, each.strip().lower()) for each in stages.split(",")),
            reward=reward,
            detector=detector or (session.default_detector if reward == "detector" else None),
            guards=tuple(guard or _USUAL.guards),
            drafting=DraftOptions(drafter, attempts, reordered),
            gate=GateOptions(most_reuse, gate_margin),
            sft=Plan(sft_steps, sft_rate, sft_batch),
            dpo=Plan(dpo_steps, dpo_rate, dpo_batch),
            grpo=Plan(grpo_steps, grpo_rate, grpo_batch, rung_every),
            samples=samples,
            rank=rank,
            dev=dev,
            seed=seed,
        )
        trained = train_rewriter(
            session.home,
            name,
            files,
            options,
            exclude=exclude or (),
            read=read,
            columns=Columns(draft_column, target_column, labels),
            replace=replace,
            command=session.command,
            track=common.track,
        )
        session.show(trained, render)


def render(trained: TrainedRewriter) -> str:
    gate: list[list[Any]] = [["accepted", trained.gate.accepted], *map(list, trained.gate.rejected.items())]
    if trained.gate.accepted_if_reordered:
        gate.append(["accepted, of the reordered", trained.gate.accepted_if_reordered])
    ladder = [
        ["*" * (rung.label == trained.chosen), rung.label, f"{rung.reward:.2f}", f"{rung.gain:+.2f}", rung.passed]
        for rung in trained.ladder
    ]
    seen = ", ".join(each[:12] for each in trained.detectors) or "none"
    return (
        f"{trained.name} {trained.digest}\n  run {trained.run}; {trained.reward} reward; detectors seen: {seen}\n\n"
        f"The gate, on pairs of a {trained.unit} each:\n{common.table(gate, '  ')}\n\n"
        f"Trained on {trained.pairs['train']:,} pairs. On {trained.pairs['dev']:,} others (* is kept):\n"
        + common.table([["", "checkpoint", "reward", "gain", "changed, and past the guards"], *ladder], "  ", left=2)
    )
