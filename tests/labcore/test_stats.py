"""Against scikit-learn, statsmodels and brute force; and seeded simulations of what each interval claims."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import mcnemar as textbook_mcnemar

from labcore.stats import ranking
from labcore.stats.budgets import certified_ceiling, lowest_certifiable, texts_needed
from labcore.stats.paired import Paired, mcnemar
from labcore.stats.ranking import Scored
from labcore.stats.rates import Rate

TRIALS = 300
# A method that covers 95% of the time falls below this in 300 trials about once in a hundred seeds.
LEAST_COVERAGE = 0.92


def sample(random, groups=100, size=3, gap=2.0):
    """Unit normal scores, `gap` apart. Half of the variance is shared within a group."""
    group = np.repeat(np.arange(2 * groups), size)
    is_ai = group >= groups
    return Scored.of(
        (random.normal(size=2 * groups)[group] + random.normal(size=len(group))) / 2**0.5 + gap * is_ai, is_ai, group
    )


def coverage(truth, estimate):
    random = np.random.default_rng(1)
    return np.mean([(found := estimate(random)).low <= truth <= found.high for _ in range(TRIALS)])


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("labcore.stats.resampling.RESAMPLES", 200)


@pytest.mark.parametrize("places", [0, 1, 8])
def test_auroc_and_catch_agree_with_scikit_learn_ties_and_all(places):
    drawn = sample(np.random.default_rng(places))
    scored = Scored.of(drawn.log_odds.round(places), drawn.is_ai, drawn.group)
    assert ranking.auroc(scored).value == pytest.approx(roc_auc_score(scored.is_ai, scored.log_odds))
    false_alarms, caught, _ = roc_curve(scored.is_ai, scored.log_odds, drop_intermediate=False)
    for rate in (0.01, 0.05):
        best = caught[false_alarms <= rate + 1e-12].max()
        assert ranking.catch(scored, rate)[0].value == pytest.approx(best) == scored.caught(scored.once, rate)


def test_calibration_error_agrees_with_scikit_learn():
    scored = sample(np.random.default_rng(0))
    probability = 1 / (1 + np.exp(-scored.log_odds))
    observed, stated = calibration_curve(scored.is_ai, probability, n_bins=10, strategy="uniform")
    counts = np.histogram(probability, 10, (0, 1))[0]
    expected = np.average(np.abs(observed - stated), weights=counts[counts > 0])
    assert ranking.calibration_error(scored).value == pytest.approx(expected)


@given(st.integers(0, 300), st.integers(0, 300))
def test_without_groups_the_test_is_mcnemars(only_a, only_b):
    expected = textbook_mcnemar([[0, only_a], [only_b, 0]], exact=True).pvalue
    assert mcnemar([-1] * only_a + [1] * only_b + [0] * 5) == pytest.approx(expected, rel=1e-9)


@given(st.lists(st.integers(-4, 4), max_size=8))
def test_with_groups_it_counts_every_way_to_flip_them(nets):
    totals = [abs(np.dot(signs, nets)) for signs in product((-1, 1), repeat=len(nets))]
    assert mcnemar(nets) == pytest.approx(np.mean([total >= abs(sum(nets)) for total in totals]))


def test_a_rate_counts_groups_that_move_together_once():
    hits = np.arange(40) < 12
    assert Rate.among(hits, np.arange(40)) == Rate.of(12, 40)
    tripled = Rate.among(np.repeat(hits, 3), np.repeat(np.arange(40), 3))
    assert (tripled.low, tripled.high) == pytest.approx((Rate.of(12, 40).low, Rate.of(12, 40).high))


def test_a_clean_split_of_a_few_texts_is_not_called_certain():
    assert ranking.auroc(Scored.of(range(20), np.arange(20) >= 10, range(20))).low < 0.8
    same = Paired.of([True] * 20, [True] * 20, range(20))
    assert same.difference.low < -0.1 < 0.1 < same.difference.high


def test_two_detectors_that_are_perfect_on_a_few_texts_are_not_called_equal():
    is_ai = np.arange(20) >= 10
    a, b = (Scored.of(scores, is_ai, range(20)) for scores in (range(20), is_ai))
    found = ranking.paired_difference(a, a.area, b.area)
    assert found.low < -0.1 < found.value == 0 < 0.1 < found.high


@pytest.mark.parametrize("threshold", [0.5, 2.3])
def test_a_rates_interval_holds_among_groups(threshold):
    def estimate(random):
        scored = sample(random, size=6, gap=0)
        return Rate.among(scored.log_odds > threshold, scored.group)

    assert coverage(norm.sf(threshold), estimate) >= LEAST_COVERAGE


@pytest.mark.parametrize("gap", [1.0, 3.5])
def test_the_aurocs_interval_holds(quick, gap):
    assert coverage(norm.cdf(gap / 2**0.5), lambda random: ranking.auroc(sample(random, gap=gap))) >= LEAST_COVERAGE


@pytest.mark.parametrize(("humans", "others"), [(1, 1), (1, 100), (3, 100)])
def test_the_aurocs_interval_holds_where_one_label_has_few_groups(quick, humans, others):
    def estimate(random):
        drawn = sample(random, size=10, gap=1)
        return ranking.auroc(drawn.only((drawn.group >= 100 - humans) & (drawn.group < 100 + others)))

    assert coverage(norm.cdf(1 / 2**0.5), estimate) >= LEAST_COVERAGE


@pytest.mark.parametrize(("humans", "others", "gap"), [(200, 10, 2), (300, 300, 3.5)])
def test_the_auprs_interval_holds(quick, humans, others, gap):
    def drawn(random, times=1):
        is_ai = np.arange(times * (humans + others)) >= times * humans
        return Scored.of(random.normal(gap * is_ai), is_ai, np.arange(len(is_ai)))

    everyone = drawn(np.random.default_rng(0), times=2_000)
    truth = average_precision_score(everyone.is_ai, everyone.log_odds)
    assert coverage(truth, lambda random: ranking.aupr(drawn(random))) >= LEAST_COVERAGE


@pytest.mark.parametrize(("rate", "groups", "size"), [(0.05, 100, 3), (0.01, 300, 1), (0.01, 100, 1)])
def test_the_catch_interval_holds_though_the_threshold_is_estimated(quick, rate, groups, size):
    def estimate(random):
        return ranking.catch(sample(random, groups, size, gap=3), rate)[0]

    assert coverage(norm.sf(norm.isf(rate) - 3), estimate) >= LEAST_COVERAGE


def test_the_calibration_errors_interval_holds_a_true_zero(quick):
    def estimate(random):
        scored = sample(random)
        return ranking.calibration_error(
            Scored.of(2 * scored.log_odds - 2, scored.is_ai, scored.group)
        )  # the true odds

    assert coverage(0, estimate) >= LEAST_COVERAGE


def test_paired_intervals_hold_and_the_test_keeps_its_level(quick):
    def pair(random):
        a = sample(random)
        return a, Scored.of(0.8 * a.log_odds + 0.6 * sample(random).log_odds, a.is_ai, a.group)  # 2.8 apart

    def in_auroc(random):
        a, b = pair(random)
        return ranking.paired_difference(a, a.area, b.area)

    def in_share(random, threshold=1.4):
        a, b = pair(random)
        return Paired.of(a.log_odds[a.is_ai] > 1, b.log_odds[a.is_ai] > threshold, a.group[a.is_ai])

    assert coverage(norm.cdf(2.8 / 2**0.5) - norm.cdf(2 / 2**0.5), in_auroc) >= LEAST_COVERAGE
    assert coverage(norm.cdf(1.4) - norm.cdf(1), lambda random: in_share(random).difference) >= LEAST_COVERAGE
    random = np.random.default_rng(2)
    assert np.mean([in_share(random, threshold=1.8).significant for _ in range(TRIALS)]) <= 1 - LEAST_COVERAGE


@pytest.mark.parametrize("groups", [1, 3, 5])
def test_a_few_groups_do_not_make_equal_detectors_differ(quick, groups):
    def estimate(random):
        is_ai, group = np.arange(120) % 2 == 0, np.arange(120) // 2 % groups
        a, b = (Scored.of(random.normal(is_ai), is_ai, group) for _ in "ab")
        return ranking.paired_difference(a, a.area, b.area)

    assert coverage(0, estimate) >= LEAST_COVERAGE


def test_the_interval_never_rules_out_what_the_test_does_not():
    found = Paired.of(np.arange(600) < 30, np.arange(600) >= 584, range(600))
    assert (found.significant, found.difference.high >= 0) == (False, True)


def test_the_texts_said_to_be_enough_are_enough():
    a, b = np.arange(100) < 4, (np.arange(100) >= 4) & (np.arange(100) < 12)
    needed, random = Paired.of(a, b, range(100)).texts_to_tell, np.random.default_rng(0)
    draws = (random.integers(100, size=needed) for _ in range(TRIALS))
    assert 0.7 < np.mean([Paired.of(a[rows], b[rows], range(needed)).significant for rows in draws]) < 0.9


def test_it_takes_299_texts_to_certify_one_per_cent():
    assert texts_needed(0.01) == 299
    assert lowest_certifiable(299) < 0.01 < lowest_certifiable(298)
    assert certified_ceiling(range(299), range(299), 0.01) == 298
    assert certified_ceiling(range(596), np.arange(596) // 2, 0.01) == np.inf


@pytest.mark.parametrize(("rate", "groups", "size"), [(0.01, 300, 1), (0.05, 400, 1), (0.05, 100, 5)])
def test_the_false_alarm_budget_holds(rate, groups, size):
    random = np.random.default_rng(0)
    drawn = (sample(random, groups // 2, size, gap=0) for _ in range(2_000))
    true_rates = norm.sf([certified_ceiling(each.log_odds, each.group, rate) for each in drawn])
    assert np.mean(true_rates > rate) <= 0.06
    assert np.median(true_rates) > rate / 25  # and is not kept by flagging nothing
