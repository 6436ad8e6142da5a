"""The whole story: serve, replay the log, catch a wrong copy, X-ray the model, rewrite behind the guards, and ship."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from guards.guard import Result
from guards.loading import load_guard
from lab import samples
from lab.demo_release import Shipped, ship
from lab.files.output import write_rows
from lab.local_service import local_service
from lab.models.catalogue import find_model, installing_meanwhile
from lab.models.making import with_settings
from lab.models.settings_file import Overrides
from lab.parity.remote import Service
from lab.parity.replay import replay
from lab.parity.report import ParityReport
from lab.rewriting import Rewriting
from lab.study.options import Samples, StudyOptions
from lab.study.results import Study
from lab.study.study import run_study
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Score
from labcore.engine.values import Value
from labcore.store.home import Home
from labcore.store.starters import GUARDS, LANGUAGE_MODEL, REWRITER
from serving.rewriting.results import Rewrite
from serving.sample import INVENTED_SUBJECT, REWORDED, SOURCE

_CLIENTS = 8
_COPY = "demo-copy"
_REWRITES = [REWORDED, INVENTED_SUBJECT]


class Sent(Value):
    """How many texts of each kind the service put in each band."""

    bands: dict[str, dict[str, int]]


class Demo(Value):
    passed: bool
    log: Path
    sent: Sent
    parity: ParityReport
    misconfigured: ParityReport
    corrected: ParityReport | None
    xray: Study
    guarded: list[Result]
    rewritten: Rewrite
    shipped: Shipped


def run_demo(home: Home, tell: Callable[[str | Sent | ParityReport | Study], None]) -> Demo:
    home = Home(home.path)  # nothing of a demo belongs in a team's store
    with installing_meanwhile(home, [LANGUAGE_MODEL, *GUARDS, REWRITER]):
        return _story(home, tell)


def _story(home: Home, tell: Callable[[str | Sent | ParityReport | Study], None]) -> Demo:
    production = find_model(home, "starter")
    log = home.path / "demo" / "scores.jsonl"
    log.unlink(missing_ok=True)

    tell(f"1. Production: the service answers {_CLIENTS} clients, and keeps a score log in {log}")
    tell(sent := _send_samples(production, log))

    tell("2. The lab replays that log with its own copy of the model")
    tell(parity := replay(home, log, "starter"))

    tell("3. Now the lab's copy is set up wrongly on purpose: it lower-cases the text")
    steps = [*production.settings.normalisation.steps, "lowercase"]
    copy = with_settings(home, production, Overrides({"normalisation": {"steps": steps}}))
    home.models.names.point(_COPY, copy.digest, replace=True, private=True)
    tell(misconfigured := replay(home, log, _COPY))

    corrected = None
    if misconfigured.fix:
        tell("4. The same copy, with the settings that the lab wrote")
        fixed = with_settings(home, copy, Overrides.read(misconfigured.fix.settings))
        tell(corrected := replay(home, log, fixed.digest))

    tell("5. A short X-ray: what does the model respond to? A real one takes thousands of paragraphs")
    tell(xray := _xray(home, log.parent))

    tell(f"6. The meaning guard checks two rewrites of this:\n  {SOURCE}")
    guarded = load_guard(find_model(home, "meaning")).check(SOURCE, _REWRITES)
    for rewrite, result in zip(_REWRITES, guarded, strict=True):
        why = "".join(f"\n    {reason.kind}: {reason.message}" for reason in result.reasons[:1])
        tell(f"  {'passed' if result.passed else 'rejected'}: {rewrite}{why}")

    tell("7. The starter rewriter, behind both guards. A paragraph with no passing candidate stays as it is")
    rewritten = Rewriting(home).rewrite(draft := "\n\n".join(samples.model_written()[3:6]))
    for each in rewritten.paragraphs:
        change = f"\n    from: {draft[each.start : each.end]}\n    to:   {each.text}" * (each.outcome == "rewritten")
        tell(f"  {each.outcome}: {each.reason}{change}")

    shipped = ship(home, copy, tell)

    passed = (
        [each.passed for each in guarded] == [True, False]
        and rewritten.is_complete
        and shipped.as_planned
        and parity.passed
        and not misconfigured.passed
        and corrected is not None
        and corrected.passed
    )
    return Demo(
        passed=passed,
        log=log,
        sent=sent,
        parity=parity,
        misconfigured=misconfigured,
        corrected=corrected,
        xray=xray,
        guarded=guarded,
        rewritten=rewritten,
        shipped=shipped,
    )


def _xray(home: Home, folder: Path) -> Study:
    kinds = {("samples", "ai"): samples.model_written(), ("Python's documentation", "human"): samples.human_written(12)}
    rows = [{"text": text, "source": source, "label": label} for (source, label), own in kinds.items() for text in own]
    write_rows(file := folder / "paragraphs.jsonl", dict.fromkeys(rows[0], str), rows)
    steps = "perplexity", "injection", "confound", "gradients", "inside"
    options = StudyOptions(steps=steps, samples=Samples(injection=12, gradients=6, inside=24))
    return run_study(home, file, folder / "xray", options=options)


def _send_samples(production: Bundle, log: Path) -> Sent:
    ai, human = samples.model_written(), samples.human_written(12)
    kinds = {"model-written": [*ai, "\n\n".join(ai)], "Python's documentation": [*human, "\n\n".join(human)]}
    bands: dict[str, dict[str, int]] = {}
    with (
        local_service(production, "--score-log", str(log)) as running,
        closing(Service(running.url)) as service,
        ThreadPoolExecutor(_CLIENTS) as clients,
    ):
        for kind, texts in kinds.items():
            answers = clients.map(lambda text: service.score([text])[0], texts)
            given = [answer.band for answer in answers if isinstance(answer, Score)]
            bands[kind] = {band: given.count(band) for band in ("human", "mixed", "ai")}
    return Sent(bands=bands)
