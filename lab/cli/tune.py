"""`lab calibrate` and `lab train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from lab.cli import common, file_options
from lab.training.options import EditOptions, JudgeOptions, TrainOptions, Tune

if TYPE_CHECKING:
    from lab.grading.calibrate import Calibrated
    from lab.models.listing import DetectorModel
    from lab.training.detector import Trained
    from lab.training.edits import TrainedEdits
    from lab.training.judge import TrainedJudge
    from lab.training.trainer import Stopping

train = common.group("Train a model from labelled files.")

Backbone = Annotated[str, Option(help="A hub name or a folder.")]
Revision = Annotated[str | None, Option(help="The backbone's hub commit.")]
Epochs = Annotated[float | None, Option(min=0.01, help="At most; training stops when dev texts stall. [default: 3]")]
LearningRate = Annotated[float | None, Option(min=1e-8, help="[default: 5e-4 with LoRA, 3e-5 in full]")]
Budget = Annotated[float | None, Option(help="Set the bands to this false-alarm budget, on held-out scores.")]
Settings = Annotated[Path | None, Option(help="TOML: windows, normalisation, scope, bands.")]


def calibrate(
    split: Annotated[str, Argument(metavar="SET/dev")],
    fpr: Annotated[float, Option(help="The share of human texts that may be in the ai band: 0.01 is 1%.")],
    name: common.NewName,
    detector: common.DetectorName = None,
    within: Annotated[
        list[str] | None, Option(metavar="COLUMN[=VALUE]", help="Keep the budget in each of these slices too.")
    ] = None,
    exclude: common.Exclude = None,
    replace: common.Replace = False,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Fit probabilities and bands that keep a false-alarm budget."""
    with common.session(as_json, scheduler) as session:
        from lab.grading.calibrate import calibrate

        calibrated = calibrate(
            session.home,
            split,
            name,
            fpr,
            detector or session.default_detector,
            within=within or (),
            exclude=exclude or (),
            replace=replace,
            track=common.track,
        )
        session.show(calibrated, _render_calibrated)


@train.command(cls=common.Command)
@file_options.expanded
def detector(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled texts.")],
    name: common.NewName,
    exclude: common.Exclude = None,
    backbone: Backbone = TrainOptions.backbone,
    revision: Revision = None,
    layers: Annotated[int | None, Option(help="How many layers to keep. [default: 6, or all with --tune]")] = None,
    tune: Annotated[Tune, Option(help="The head alone, or the backbone too.")] = "head",
    epochs: Epochs = None,
    learning_rate: LearningRate = None,
    regularisation: Annotated[float | None, Option(help="The head's L2 penalty. [default: 0.3]")] = None,
    fpr: Budget = None,
    leave_out: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Report the AUROC on each value, trained without it.")
    ] = None,
    settings: Settings = None,
    seed: common.Seed = 0,
    replace: common.Replace = False,
    *,
    labels: file_options.Labels,
    read: file_options.ReadTexts,
    as_json: common.Json = False,
) -> None:
    """Fit a head on a backbone, which is frozen unless it is tuned. Run it again to resume."""
    with common.session(as_json) as session:
        from lab.training.detector import train_detector

        trained = train_detector(
            session.home,
            name,
            files,
            TrainOptions(
                backbone=backbone,
                revision=revision,
                layers=layers,
                tune=tune,
                epochs=epochs,
                learning_rate=learning_rate,
                regularisation=regularisation,
                rate=fpr,
                leave_out=leave_out or (),
                settings=settings,
                seed=seed,
            ),
            exclude=exclude or (),
            read=read,
            labels=labels,
            replace=replace,
            track=common.track,
        )
        session.show(trained, _render_trained)


@train.command(cls=common.Command)
@file_options.expanded
def edits(
    files: common.EditFiles,
    name: common.NewName,
    exclude: common.Exclude = None,
    backbone: Backbone = EditOptions.backbone,
    revision: Revision = None,
    layers: Annotated[int | None, Option(help="How many layers to keep. [default: 8]")] = None,
    tune: Annotated[Literal["head", "lora"], Option(help="The head alone, or adapters too.")] = "head",
    epochs: Epochs = None,
    learning_rate: LearningRate = None,
    embedder: common.EmbedderName = EditOptions.embedder,
    fpr: Budget = None,
    settings: Settings = None,
    seed: common.Seed = 0,
    replace: common.Replace = False,
    *,
    pairs: file_options.Pairs,
    labels: file_options.Labels,
    read: file_options.ReadTexts,
    as_json: common.Json = False,
) -> None:
    """Fit a detector of how much a model edited a text. Run it again to resume."""
    with common.session(as_json) as session:
        from lab.training.edits import train_edits

        trained = train_edits(
            session.home,
            name,
            files,
            EditOptions(
                backbone=backbone,
                revision=revision,
                layers=layers,
                tune=tune,
                epochs=epochs,
                learning_rate=learning_rate,
                embedder=embedder,
                rate=fpr,
                settings=settings,
                seed=seed,
            ),
            exclude=exclude or (),
            read=read,
            labels=labels,
            columns=pairs,
            replace=replace,
            track=common.track,
        )
        session.show(trained, _render_edits)


@train.command()
@file_options.expanded
def judge(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Sentences labelled acceptable or not, as in CoLA.")],
    name: common.NewName,
    backbone: Backbone = JudgeOptions.backbone,
    revision: Revision = None,
    epochs: Annotated[float, Option(min=0.01)] = JudgeOptions.epochs,
    learning_rate: Annotated[float, Option(min=1e-8)] = JudgeOptions.learning_rate,
    seed: common.Seed = JudgeOptions.seed,
    replace: common.Replace = False,
    label_column: Annotated[str | None, Option(help="True or 1 if acceptable. [default: acceptable]")] = None,
    *,
    read: file_options.ReadTexts,
    as_json: common.Json = False,
) -> None:
    """Fine-tune a judge of readability. Run it again to resume."""
    with common.session(as_json) as session:
        from lab.training.judge import train_judge

        trained = train_judge(
            session.home,
            name,
            files,
            JudgeOptions(backbone, revision, epochs, learning_rate, seed),
            read=read,
            label_column=label_column,
            replace=replace,
            track=common.track,
        )
        session.show(trained, _render_judge)


def _render_judge(judge: TrainedJudge) -> str:
    return (
        f"{judge.name} {judge.digest}\n  fitted on {judge.trained_on:,} sentences\n"
        f"  held out: Matthews correlation {judge.matthews}; right on {judge.accuracy}"
    )


def _heading(model: DetectorModel) -> str:
    bands = model.settings.bands
    return f"{model.name} {model.digest}\n  human below {bands.human_below:.4g}, ai from {bands.ai_from:.4g}"


def _render_calibrated(model: Calibrated) -> str:
    rows: list[list[Any]] = [[f"human texts in the ai band, {part}", rate] for part, rate in model.false_alarms.items()]
    return (
        f"{_heading(model)}\n\nWith 95% confidence it flags at most {100 * model.budget:g}% of human texts like these. "
        f"On these {model.texts:,} themselves:\n"
        + common.table([*rows, ["AI texts in the ai band", model.ai_flagged]], "  ", left=2)
    )


def _render_trained(model: Trained) -> str:
    rows: list[list[Any]] = [["its own group", model.held_out_auroc]]
    rows += [[f"{column}={v}", auroc] for column, values in model.left_out.items() for v, auroc in values.items()]
    return (
        f"{_heading(model)}\n  fitted on {model.texts['human']:,} human and {model.texts['ai']:,} AI texts\n"
        f"{_render_stopping(model.stopping)}\n" + common.table([["trained without", "AUROC"], *rows], "  ", left=2)
    )


def _render_edits(model: TrainedEdits) -> str:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in model.texts.items())
    return (
        f"{_heading(model)}\n  fitted on texts: {counts}\n{_render_stopping(model.stopping)}\n"
        "On originals that it was not fitted on:\n"
        + (common.table(model.held_out.table(), "  ", left=2) if model.held_out else "  no edit was held out")
    )


def _render_stopping(stopping: Stopping | None) -> str:
    return f"  kept step {stopping.kept:,}; took {stopping.taken:,} of {stopping.planned:,}\n" if stopping else ""
