import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from lab.style.alignment import Yardstick
from lab.style.gaps import Gaps
from lab.style.samples import FEATURES, Resamples, Sample, cohens_d, wasserstein
from labcore.engine.errors import BadInput

VALUES = arrays(float, (8, 6), elements=st.integers(0, 12).map(lambda n: n / 4))


def sample(*columns, copies=1):
    """Features that are not given are 0. A row is a group, with its copies."""
    values = np.zeros((len(columns[0]), 6))
    values[:, : len(columns)] = np.transpose(columns)
    return Sample(np.repeat(values, copies, 0), np.repeat(np.arange(len(values)), copies))


def yardstick(human, ai):
    resamples = Resamples(human.group.max() + 1)
    gaps = Gaps.of(human, ai, resamples)
    return Yardstick(human, ai, gaps, resamples), gaps


@given(VALUES, VALUES, arrays(int, 4, elements=st.integers(1, 3)))
def test_a_resample_s_distance_is_scipy_s_on_the_repeated_texts(a, b, times):
    group = np.arange(8) // 2
    ours = wasserstein(Sample(a, group), Sample(b, group), times[None].astype(float))[0]
    a, b = (np.repeat(each, times[group], 0) for each in (a, b))
    assert ours == pytest.approx([stats.wasserstein_distance(x, y) for x, y in zip(a.T, b.T, strict=True)])


def test_cohens_d_is_student_s_t_rescaled():
    dice = np.random.default_rng(0)
    a, b = dice.normal(1, 2, (30, 6)), dice.normal(0, 1, (50, 6))
    d = cohens_d(Sample(a, np.arange(30)), Sample(b, np.arange(50)), np.ones((1, 50)))[0]
    assert d == pytest.approx(stats.ttest_ind(a, b).statistic * (1 / 30 + 1 / 50) ** 0.5)


def test_alignment_worked_out_on_paper():
    # Both features have a deviation of 1. The gaps are 3 and 1, so the weights are 3/4 and 1/4.
    wave = np.array([-1, 1] * 10)
    measure, gaps = yardstick(sample(4 + wave, 10 + wave), sample(1 + wave, 11 + wave))
    # The first has the right mean and no spread: 1, and 1 - 1/3. The second went the wrong way: 0, and 0.
    found = measure.variant(rewritten := sample(4 + 0 * wave, 12 + wave), rewritten)
    assert gaps.weights == pytest.approx([0.75, 0.25, 0, 0, 0, 0])
    assert (found.alignment.mean.value, found.alignment.distribution.value) == pytest.approx((0.75, 0.5))
    assert found.distance.value == pytest.approx((1 + 2) / np.std(wave, ddof=1))
    assert (found.drop.mean.low, found.drop.mean.high) == (0, 0)  # paired: against itself, no resample differs
    assert measure.alignment(rewritten, np.eye(6)[2]) is None


def test_a_gap_is_mendable_only_if_it_is_clear_and_its_step_goes_that_way():
    wave = np.array([0, 1] * 10)
    _, gaps = yardstick(sample(wave + 2, wave + 9, wave, wave), sample(wave, wave + 5, wave + 2, wave[::-1] * 1.01))
    assert list(map(gaps.kind, FEATURES)) == ["mendable", "mendable", "wrong_way", "none", "none", "none"]
    assert gaps.steps == ["fillers", "joins"]


def test_a_negligible_gap_gets_no_step_however_certain():
    wave = np.array([-1, 1] * 10)
    _, gaps = yardstick(sample(wave + 1.05), sample(wave + 1))
    assert gaps.d["filler_rate"].low > 0
    assert gaps.steps == []


def test_one_text_with_a_marker_is_no_clear_gap():
    _, gaps = yardstick(sample([1] + [0] * 19), sample([0] * 20))
    assert gaps.d["filler_rate"].low <= 0 < gaps.d["filler_rate"].value


def test_labels_that_do_not_differ_at_all_are_refused():
    with pytest.raises(BadInput, match="all six features"):
        yardstick(sample([0.1, 0.7] * 10), sample([0.7, 0.1] * 10))


def test_the_ks_test_agrees_with_scipy_and_copies_in_a_group_add_no_certainty():
    dice = np.random.default_rng(3)
    human, ai = dice.normal(0.25, 1, 150), dice.normal(0, 1, 150)
    expected = stats.ks_2samp(human, ai)
    once, often = (yardstick(sample(human, copies=n), each := sample(ai, copies=n))[0].ks_test(each, 0) for n in (1, 5))
    assert once.statistic.value == pytest.approx(expected.statistic)
    assert once.p_value == pytest.approx(expected.pvalue, abs=0.04)
    assert often == once
