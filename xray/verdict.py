"""The plan's rules, applied to what the instruments found."""

from collections.abc import Sequence
from typing import Literal

from labcore.engine.values import Value
from labcore.stats.rates import Estimate
from labcore.stats.resampling import FEWEST_GROUPS
from xray.confound import Confound
from xray.edits import KINDS
from xray.injection import ONE, Effect, Injection
from xray.inside import Inside
from xray.perplexity import Perplexity
from xray.plan import Change, Plan
from xray.pushes import Pushes
from xray.room import Room

Verdict = Literal["fluency detector", "learnable style", "neither", "undecided"]


class Findings(Value):
    """None for a step that did not run."""

    perplexity: Perplexity | None = None
    injection: Injection | None = None
    deletion: Pushes | None = None
    gradients: Pushes | None = None
    inside: Inside | None = None
    confound: Confound | None = None
    room: Room | None = None


class Test(Value):
    """One rule of the plan. `met` is None if the evidence for it is missing, and `says` then tells why."""

    rule: Literal["fluency", "style", "source", "words"]
    met: bool | None
    says: str
    measured: Estimate | None = None
    exploratory: bool = False


def apply_rules(plan: Plan, found: Findings, checked: bool, changes: Sequence[Change] = ()) -> list[Test]:
    """`checked` says whether LanguageTool took part. A rule is exploratory if it, or what it measures, was changed."""
    tests = [
        _fluency(plan, found.injection),
        _style(plan, found.confound, checked),
        _source(plan, found.confound),
        _words(plan, found),
    ]
    return [test.model_copy(update={"exploratory": any(c.bears_on(test.rule) for c in changes)}) for test in tests]


def conclude(tests: list[Test]) -> Verdict:
    met = {test.rule: test.met for test in tests}
    if met["fluency"]:
        return "fluency detector"
    if met["fluency"] is None or met["style"] is None:
        return "undecided"
    return "learnable style" if met["style"] else "neither"


def _fluency(plan: Plan, injection: Injection | None) -> Test:
    if injection is None:
        return Test(rule="fluency", met=None, says="The injection step did not run.")
    if not injection.confirmed:
        return Test(rule="fluency", met=None, says="The injected errors are unconfirmed, without LanguageTool.")
    effects, bar = {effect.change: effect for effect in injection.decisive}, plan.fluency.log_odds
    one, needed = effects[ONE], plan.fluency.fewest_paragraphs
    if one.paragraphs < needed:
        says = f"{one.paragraphs} paragraphs took a confirmed error. It takes {needed}."
        return Test(rule="fluency", met=None, says=says)
    if not one.median:
        says = f"The paragraphs that took a confirmed error are in fewer than {FEWEST_GROUPS} groups."
        return Test(rule="fluency", met=None, says=says)
    met = abs(one.median.value) >= bar
    says = (
        f"One confirmed error moves the log-odds by a median of {one.median:+.2f}, in {one.paragraphs:,} "
        f"{injection.population}. A fluency detector needs {bar:g} either way.{_doubt(one.median, bar, -bar)}"
    )
    parts: dict[str, Effect] = {
        **{str(kind): effects[kind] for kind in KINDS},
        **{f"the source {s}": e for s, e in injection.by_source.items()},
    }
    strong = [name for name, effect in parts.items() if effect.median and abs(effect.median.value) >= bar]
    aside = f" Taken alone, it is reached by: {', '.join(strong)}." if strong and not met else ""
    return Test(rule="fluency", met=met, says=says + aside, measured=one.median)


def _style(plan: Plan, confound: Confound | None, checked: bool) -> Test:
    if confound is None:
        return Test(rule="style", met=None, says="The confound step did not run.")
    if not checked:
        return Test(rule="style", met=None, says="Which texts are error-free is unknown, without LanguageTool.")
    if not confound.sources:
        return Test(rule="style", met=None, says="Style is judged within source, and the paragraphs have none.")
    style, bar, needed = confound.style, plan.style.auc, plan.style.fewest_paragraphs
    if style.paragraphs < needed:
        return Test(rule="style", met=None, says=f"{style.paragraphs} paragraphs are error-free. It takes {needed}.")
    if (spread := confound.spread_within_source) is not None and spread < plan.style.least_spread:
        says = f"Within a source, error-free texts all score alike: the standard deviation is {spread:.3f} log-odds."
        return Test(rule="style", met=False, says=says)
    if not style.within_source:
        return Test(
            rule="style", met=None, says="Too few error-free texts score on each side of their source's median."
        )
    says = (
        f"Within source, style tells which of {style.paragraphs:,} error-free texts score high at an AUC of "
        f"{style.within_source:.2f}{f'; pooled, {style.pooled:.2f}' if style.pooled else ''}. "
        f"A learnable style needs {bar:g}.{_doubt(style.within_source, bar)}"
    )
    met = style.within_source.value >= bar
    if alike := confound.style_within_label:
        says += f" Among texts of one source and label, it is {alike:.2f}"
        says += ", so style may only be marking who wrote them." if met and alike.value < bar else "."
    return Test(rule="style", met=met, says=says, measured=style.within_source)


def _source(plan: Plan, confound: Confound | None) -> Test:
    if confound is None:
        return Test(rule="source", met=None, says="The confound step did not run.")
    if not (explained := confound.variance_from_source):
        return Test(
            rule="source", met=None, says="It takes several sources of several groups each, and scores that vary."
        )
    bar = plan.source.variance
    says = (
        f"The source alone explains {explained:.0%} of the variance in log-odds. "
        f"A detector of sources needs {bar:.0%}.{_doubt(explained, bar)}"
    )
    return Test(rule="source", met=explained.value >= bar, says=says, measured=explained)


def _words(plan: Plan, found: Findings) -> Test:
    """Deleting a word shows nothing while another copy of it remains, so gradients have a say too."""
    methods = {name: own for name, own in (("deletion", found.deletion), ("gradients", found.gradients)) if own}
    if not methods:
        return Test(rule="words", met=None, says="Neither the deletion step nor the gradients step ran.")
    words = [(word, name) for name, own in methods.items() for word in (*own.toward_ai, *own.toward_human)]
    if not words:
        says = f"No word that moves the score is in {plan.words.fewest_paragraphs} of the sampled paragraphs."
        return Test(rule="words", met=None, says=says)
    (top, method), bar = max(words, key=lambda each: abs(each[0].mean.value)), plan.words.log_odds
    says = (
        f'The strongest word is "{top.word}": by {method}, it pushes by a mean of {top.mean:+.2f} in {top.paragraphs} '
        f"paragraphs. A trigger word needs {bar:g} either way.{_doubt(top.mean, bar, -bar)}"
    )
    return Test(rule="words", met=abs(top.mean.value) >= bar, says=says, measured=top.mean)


def _doubt(measured: Estimate, *bars: float) -> str:
    close = any(measured.low < bar < measured.high for bar in bars)
    return " The interval takes that in, so more paragraphs could change the answer." if close else ""
