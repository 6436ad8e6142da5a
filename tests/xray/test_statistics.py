import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from labcore.engine.detector import Score
from labcore.engine.surprisal import Surprisal
from labcore.stats.resampling import median
from xray import perplexity, pushes
from xray.confound import separate
from xray.explanation import Explanation, Push
from xray.grammar import Mistake
from xray.injection import Trial, summarise
from xray.paragraphs import Paragraph, sample
from xray.room import Move, measure_room
from xray.validation import area, held_out_area, held_out_scores, variance_explained


def scored(log_odds):
    band = "human" if log_odds < 0 else "ai"
    return Score(log_odds=log_odds, probability=0.5, score=50, band=band, cautions=(), windows=(), digest="")


def paragraph(n, log_odds=0.0, text=None, **known):
    return Paragraph(n, text or f"Text number {n}.", scored(log_odds), str(n), **known)


def test_the_interval_of_a_median_covers_it_though_rows_come_in_groups(monkeypatch):
    monkeypatch.setattr("labcore.stats.resampling.RESAMPLES", 200)
    random, groups = np.random.default_rng(0), np.repeat(np.arange(25), 4)
    found = [median(random.normal(size=25)[groups] + 0.3 * random.normal(size=100), groups) for _ in range(150)]
    assert 0.91 <= np.mean([each.low <= 0 <= each.high for each in found]) < 1
    assert median([1, 2, 3, 4], list("abcd")) is None


def test_the_auc_within_source_compares_only_texts_of_one_source():
    random = np.random.default_rng(0)
    source = random.integers(3, size=300)
    above = random.random(300) < np.array([0.2, 0.8, 1.0])[source]
    scores = (5 * source + above + random.normal(size=300)).round(1)
    groups = list(map(str, range(300)))
    each = [roc_auc_score(above[source == s], scores[source == s]) for s in (0, 1)]
    pairs = [above[source == s].sum() * (~above[source == s]).sum() for s in (0, 1)]
    assert area(scores, above, groups, list(map(str, source))).value == pytest.approx(np.average(each, weights=pairs))
    assert area(scores, above, groups).value == pytest.approx(roc_auc_score(above, scores))


def test_validation_gives_no_credit_for_remembering_a_group():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    features, target, names = (
        random.normal(size=(40, 60))[groups],
        random.normal(size=40)[groups],
        groups.astype(str).tolist(),
    )
    assert variance_explained(features, target, names, seed=0).value < 0.2
    assert area(held_out_scores(features, target > 0, names, seed=0), target > 0, names).low < 0.5


def test_variance_and_fifths_recover_a_known_relation():
    random = np.random.default_rng(0)
    nats = random.normal(3, 1, 1000)
    log_odds = 3 - nats + random.normal(size=1000)  # half signal, half noise
    paragraphs = [paragraph(n, value) for n, value in enumerate(log_odds)]
    found = perplexity.relate(paragraphs, [Surprisal(nats=each, tokens=9) for each in nats])
    alone = found.variance_explained[0]
    assert (alone.pooled.value, alone.within_source) == (
        pytest.approx(np.corrcoef(nats, log_odds)[0, 1] ** 2, abs=0.01),
        None,
    )
    assert [fifth.human_band.hits for fifth in found.fifths] == (log_odds[nats.argsort()] < 0).reshape(5, -1).sum(
        1
    ).tolist()
    assert found.rank_correlation.value == pytest.approx(spearmanr(nats, log_odds).statistic)


def test_it_says_so_when_label_and_source_cannot_be_told_apart():
    rows = [paragraph(n, n % 2 + n / 100, source="ab"[n % 2], label=["human", "ai"][n % 2]) for n in range(40)]
    found = separate(rows)
    assert (found.labels.pooled.value, found.labels.within_source) == (1, None)
    assert any("cannot be told apart" in limit for limit in found.limits)
    assert "no source" in separate([paragraph(n, n) for n in range(40)]).limits[0]


def test_the_share_of_flagged_words_worked_out_on_paper():
    words = tuple(Push(start=3 * i, end=3 * i + 2, value=value) for i, value in enumerate([-3.0, -1.0, 2.0, 2.0]))
    facts = {"log_odds": 0, "band": "ai", "baseline_log_odds": 2, "baseline": "", "residual": -2, "digest": ""}
    explanation = Explanation(words=words, sentences=(), converged=True, path_error=0, **facts)
    paragraphs = [paragraph(n, text="aa bb cc CC") for n in range(6)]
    found = pushes.summarise(paragraphs, [explanation] * 6, [[Mistake(start=0, end=3, rule="r")]] * 6)
    assert (found.flagged.words.value, found.flagged.toward_human.value, found.flagged.toward_ai.value) == (
        0.25,
        0.75,
        0,
    )
    assert [(w.word, w.paragraphs, w.mean.value) for w in found.toward_ai] == [("cc", 6, 2)]
    assert (found.residual.value, found.baselines_not_neutral) == (2, 6)
    assert pushes.summarise(paragraphs, [explanation] * 6, fewest_paragraphs=7).toward_ai == []


def test_room_to_move_is_ranked_within_a_paragraph():
    # Between paragraphs the two changes rise together. Within each, they go opposite ways.
    moves = [Move(str(n), scored(1), scored(10 * n - k), surprisal=10 * n + k) for n in range(8) for k in range(3)]
    found = measure_room(moves)
    assert (found.rank_correlation.value > 0.9, found.within_paragraph.value) == (True, pytest.approx(-1))
    assert (found.ranked_paragraphs, found.reached_human_band.hits, found.scored_lower.hits) == (8, 2, 3)


def test_a_sample_takes_cohorts_in_turn_and_grows_without_changing():
    paragraphs = [paragraph(n, cohort="rare" if n < 5 else "common") for n in range(100)]
    small, large = sample(paragraphs, 10, seed=0), sample(paragraphs[::-1] + paragraphs, 30, seed=0)
    assert (large[:10], sum(p.cohort == "rare" for p in small), len({p.text for p in large})) == (small, 5, 30)
    assert sample(paragraphs, 10, seed=1) != small


def test_the_interval_of_a_cross_validated_auc_covers_chance(monkeypatch):
    monkeypatch.setattr("labcore.stats.resampling.RESAMPLES", 200)
    random, above, groups = np.random.default_rng(0), np.arange(80) < 40, list(map(str, range(80)))
    found = [
        held_out_area(held_out_scores(random.normal(size=(80, 6)), above, groups, 0), above, groups) for _ in range(100)
    ]
    assert sum(each.low <= 0.5 <= each.high for each in found) >= 92


def test_style_that_only_marks_the_label_vanishes_within_it():
    noise = np.random.default_rng(0).normal(size=120)
    texts = [f"{'Well, ' * (n % 2)}number {n} is here." for n in range(120)]
    rows = [
        paragraph(n, noise[n] - 9 * (n % 2), texts[n], source="a", label=["ai", "human"][n % 2]) for n in range(120)
    ]
    found = separate(rows)
    assert found.style.within_source.value > 0.95 > 0.7 > found.style_within_label.value


def test_sources_that_are_each_one_group_cannot_be_tested():
    assert (
        separate(
            [Paragraph(n, f"Text {n}.", scored(n % 12), str(n % 12), source=str(n % 12)) for n in range(96)]
        ).variance_from_source
        is None
    )


def test_texts_at_the_bottom_of_the_scale_do_not_hide_a_fall():
    rows = [paragraph(n, 5 if n % 3 == 0 else -4, source="abc"[n % 3], label="ai") for n in range(36)]
    found = summarise([Trial(row, "doubled word", (), "", scored(-4)) for row in rows], confirmed=True)
    assert (found.decisive[0].median.value, list(found.by_source), found.effects["ai"][0].median.value) == (
        -9,
        ["a"],
        0,
    )
