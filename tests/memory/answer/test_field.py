import math
from collections import Counter
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, hypergeom

from cortex.memory.answer.counting.field import shuffled, survey
from cortex.memory.answer.counting.intervals import Sample, anytime_interval, exact_interval


@st.composite
def samples(draw):
    population = draw(st.integers(1, 10**7) | st.integers(1, 60))
    size = draw(st.integers(1, min(population, 2000)))
    return Sample(population, size, draw(st.integers(0, size)))


def below(limit):
    return lambda items: [item < limit for item in items]


@given(samples())
def test_the_exact_interval_is_where_scipys_tails_cross(sample):
    (population, size, matches), (low, high) = sample, exact_interval(sample, 0.05)
    assert hypergeom.sf(matches - 1, population, low, size) > 0.025 - 1e-6
    assert hypergeom.cdf(matches, population, high, size) > 0.025 - 1e-6
    assert low == matches or hypergeom.sf(matches - 1, population, low - 1, size) < 0.025 + 1e-6
    assert high == sample.possible[-1] or hypergeom.cdf(matches, population, high + 1, size) < 0.025 + 1e-6


@given(samples())
def test_it_is_no_wider_than_clopper_and_pearsons_and_the_anytime_one_holds_it(sample):
    low, high = exact_interval(sample, 0.05)
    theirs = binomtest(sample.matches, sample.size).proportion_ci(method="exact")
    assert high - low <= sample.population * (theirs.high - theirs.low) + 1
    wide_low, wide_high = anytime_interval(sample, 0.05)
    assert wide_low <= sample.total + 1 and sample.total - 1 <= wide_high
    assert wide_high - wide_low >= high - low - 1


def test_every_item_is_equally_likely_in_every_place():
    seen = Counter((place, item) for seed in range(5000) for place, item in enumerate(shuffled(5, seed)))
    assert len(seen) == 25 and all(abs(count - 1000) < 120 for count in seen.values())


@pytest.mark.parametrize("proposals", [range(20), range(900, 920), ()])
def test_proposals_never_bias_the_estimate(proposals):
    tallies = [survey(range(1000), proposals, 100, below(50), seed, 16) for seed in range(600)]
    assert fmean(each.value for each in tallies) == pytest.approx(50, abs=2.5)
    assert fmean(each.interval[0] <= 50 <= each.interval[1] for each in tallies) >= 0.94


def test_a_reader_who_stops_when_the_count_looks_high_is_still_covered():
    def covers(seed):
        seen = []

        def test(items):
            if seen and sum(seen) - 0.2 * len(seen) > 2 * math.sqrt(0.16 * len(seen)):
                return None
            seen.extend(item < 200 for item in items)
            return seen[-len(items) :]

        low, high = survey(range(1000), (), math.inf, test, seed, 4).interval
        return low <= 200 <= high

    assert fmean(map(covers, range(300))) >= 0.95


@given(st.integers(0, 40), st.integers(0, 200), st.integers(0, 40), st.integers(0, 200))
def test_a_larger_survey_reads_all_that_a_smaller_one_did(proposed, size, more_proposed, more):
    small = survey(range(300), range(proposed), size, below(300), "seed", 7)
    large = survey(range(300), range(proposed + more_proposed), size + more, below(300), "seed", 7)
    assert set(small.matching) <= set(large.matching)
    assert large.read == len(set(large.matching)) == min(300, proposed + more_proposed + size + more)


def test_the_next_figure_is_priced_right():
    first = survey(range(10**6), (), 100, below(3 * 10**5), 0, 16)
    second = survey(range(10**6), (), first.reads_for_next_figure, below(3 * 10**5), 0, 1000)
    (a, b), (c, d) = first.interval, second.interval
    assert (b - a) / (d - c) == pytest.approx(10, rel=0.15)
