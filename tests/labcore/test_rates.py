import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from labcore.stats.rates import Rate


@given(st.integers(0, 5000), st.integers(0, 5000))
def test_the_interval_is_wilsons(hits, misses):
    rate = Rate.of(hits, hits + misses + (hits == 0))
    assert (rate.low, rate.high) == pytest.approx(proportion_confint(hits, rate.total, method="wilson"), abs=1e-12)


def test_a_rate_reads_with_its_count_and_interval():
    assert str(Rate.of(299, 300)) == "299 of 300 (99.7%; 98.1% to 99.9%)"
