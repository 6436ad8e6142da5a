"""The commands, in the order that `--help` lists them."""

from lab.cli import (
    compare,
    evidence,
    explain,
    grade,
    guards,
    languagetool,
    models,
    parity,
    ratings,
    rewrite,
    runs,
    score,
    serve,
    sets,
    style,
    train_rewriter,
    tune,
    ui,
    upkeep,
    xray,
)
from lab.cli.common import Command, group
from labcore import console

app = group("Score texts exactly as production does, prove it, and grade what comes next. New here? Run `lab demo`.")
app.command()(upkeep.demo)
app.command()(score.score)
app.command()(rewrite.rewrite)
app.command()(serve.serve)
app.command()(parity.parity)
app.command(cls=Command)(grade.grade)
app.command(cls=Command)(compare.compare)
app.command(cls=Command)(tune.calibrate)
app.command(cls=Command)(xray.xray)
app.command()(explain.explain)
app.command()(evidence.evidence)
app.command()(ui.ui)
app.command()(ui.replay)
app.command(cls=Command)(guards.distil)
app.command()(guards.audit)
app.command(cls=Command)(style.style)
app.command()(runs.runs)
app.command()(upkeep.doctor)
app.add_typer(models.app, name="models")
app.add_typer(guards.app, name="guard")
app.add_typer(ratings.app, name="ratings")
app.add_typer(sets.app, name="sets")
tune.train.command(cls=Command)(train_rewriter.rewriter)
app.add_typer(tune.train, name="train")
app.add_typer(languagetool.app, name="languagetool")


def main() -> None:
    console.run(app, "lab")
