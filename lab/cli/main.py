"""The commands, in the order that `--help` lists them."""

from lab.cli import models, parity, score, serve, upkeep
from lab.cli.common import group

app = group("Score texts exactly as production does, and prove it. New here? Run `lab demo`.")
app.command()(upkeep.demo)
app.command()(score.score)
app.command()(serve.serve)
app.command()(parity.parity)
app.command()(upkeep.doctor)
app.add_typer(models.app, name="models")


def main() -> None:
    app(prog_name="lab")
