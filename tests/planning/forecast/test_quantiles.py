from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from cfstream.planning.forecast.quantiles import RunQuantile
from cfstream.planning.numbers import ladder, rounded_up, roundest

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60), st.integers(0, 40))
def test_the_least_step_is_the_order_statistic_of_what_the_runs_need(needs, steps):
    quantile = RunQuantile.of(range(len(needs)))
    wanted = sorted(needs)[-1 - quantile.may_miss]
    found = quantile.least_step(lambda run, step: step >= needs[run], steps)
    assert found == (wanted if wanted < steps else None)
    assert quantile.level(needs.__getitem__) == wanted


def test_a_fresh_run_passes_a_jury_nine_times_in_ten():
    assert [RunQuantile.of(range(runs)).may_miss for runs in (9, 19, 39, 99)] == [0, 1, 3, 9]


@given(FLOATS, FLOATS)
def test_the_roundest_number_stays_in_its_range(one, other):
    if one != other:
        low, high = sorted((one, other))
        assert low < roundest(low, high) <= high


@given(st.floats(1e-9, 1e12), st.floats(1e-9, 1e12))
def test_a_ladder_rises_in_small_steps_to_its_top(above, top):
    rungs = ladder(above, top)
    assert rungs[-1] == top
    assert all(low < high <= 1.0501 * low for low, high in pairwise(rungs))


@given(st.floats(0, 1e15))
def test_rounding_up_never_lowers(value):
    assert value <= rounded_up(value, 3) <= 1.0101 * value + 1e-300


def test_a_step_is_confirmed_only_where_enough_runs_meet_the_target_at_that_very_step():
    def meets(run, step):
        return step >= 3 and not (step == 5 and run < 2)

    quantile = RunQuantile.of(range(19))
    assert (quantile.confirmed(meets, 5, 10), quantile.confirmed(meets, 5, 6)) == (6, None)
