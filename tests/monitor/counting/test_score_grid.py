import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from cfstream.monitor.counting.score_grid import (
    CELL_BITS,
    MOST_BASELINE_CUTS,
    Grid,
    Points,
    _fixed_points,
    baseline_cuts,
)

scores = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 0.5, 0.3, 620.0])
NO_CUTS = np.empty(0)


@given(st.lists(scores, min_size=1), st.lists(scores, max_size=4), st.lists(scores, max_size=4))
def test_cells_rise_with_the_score_and_hold_it(values, baseline, cuts):
    grid, cuts = Grid(np.unique(baseline)), np.unique(cuts)
    values = np.sort(np.concatenate([values, baseline, cuts]))
    cells = grid.cells(values, cuts)
    first, last = grid.spans(cells, cuts)
    assert (np.diff(cells) >= 0).all()
    assert ((first <= values) & (values <= last)).all()
    assert (grid.cells(first, cuts) == cells).all() and (grid.cells(last, cuts) == cells).all()
    exact = np.isin(values, [*baseline, *cuts])
    assert (first[exact] == last[exact]).all()


@pytest.mark.parametrize("count", [0, 3, 200, 90_000])
def test_the_table_finds_the_cells_that_a_search_does(count):
    rng = np.random.default_rng(count)
    points = np.unique(rng.normal(size=count) * 10.0 ** rng.integers(-6, 7, count))
    values = np.r_[points, np.nextafter(points, 0), -points, 0.0, -0.0, rng.normal(size=600)]
    expected = np.searchsorted(points, values) + np.searchsorted(points, values, "right")
    assert (Points(points).cells(values) == expected).all()


def test_scorecards_and_rounded_probabilities_are_counted_exactly():
    values = np.array([*range(-9999, 10_000), *(float(f"0.{n:04}") for n in range(10_000))])
    grid = Grid(NO_CUTS)
    first, last = grid.spans(grid.cells(values, NO_CUTS), NO_CUTS)
    assert (first == values).all() and (last == values).all()


def test_scores_that_crowd_against_one_are_told_apart():
    assert len(set(Grid(NO_CUTS).cells(1 - np.logspace(-12, -3, 500), NO_CUTS))) == 500


def test_cells_fit_their_bits_whatever_the_baseline():
    cuts = baseline_cuts(np.random.default_rng(0).random(1_000_000))
    assert MOST_BASELINE_CUTS / 2 < len(cuts) <= MOST_BASELINE_CUTS
    assert Grid(cuts).cells(np.array([1.7e308]), np.arange(1000.0))[0] < 1 << CELL_BITS


def test_the_fixed_grid_is_the_one_that_saved_state_refers_to():
    assert xxhash.xxh64_hexdigest(_fixed_points().astype("<f8").tobytes()) == "7da5056454be9d3f"
