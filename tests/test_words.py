from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from cfstream import Monitor, words
from cfstream.monitor.figures.status import TargetedFigure
from cfstream.monitor.reports.verdict import VerdictInputs, verdict
from cfstream.monitor.setup.settings import Settings

shares = st.floats(0, 1)


def exact(value):
    return Fraction(repr(value))


@given(shares, shares)
def test_a_printed_interval_holds_the_true_one_and_little_more(one, other):
    lower, upper = sorted((one, other))
    shown = [Fraction(end[:-1]) / 100 for end in words.interval(lower, upper).split(" to ")]
    assert 0 <= exact(lower) - shown[0] < Fraction(1, 1000)
    assert 0 <= shown[1] - exact(upper) < Fraction(1, 1000)


@given(shares, st.integers(1, 99_999).map(lambda digits: digits / 100_000))
def test_a_printed_bound_is_no_smaller_and_stays_on_its_side_of_the_target(value, target):
    shown = Fraction(words.bound(value, target))
    assert shown >= exact(value)
    assert (shown <= exact(target)) == (value <= target)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (words.bound(0.08), "0.080"),
        (words.bound(0.08001), "0.081"),
        (words.bound(-0.0), "0.000"),
        (words.interval(0.000123, 0.000456), "0.012% to 0.046%"),
        (words.interval(0.0, 1.0), "0.0% to 100.0%"),
        (words.interval(None, 0.5), "unknown"),
        (words.setting(680.0), "680"),
        (words.counted(1, "arrival"), "1 arrival"),
    ],
)
def test_figures_read_as_people_write_them(shown, expected):
    assert shown == expected


@given(st.text(st.characters()))
def test_printable_text_is_one_encodable_line_without_escape_codes(text):
    shown = words.printable(text + "\x1b\x9b\u202e\udc80")
    assert len(shown.encode().decode().splitlines()) == 1
    assert not set(shown) & set("\x1b\x9b\u202e\x07\x08")


def test_a_bound_that_meets_its_target_is_never_shown_above_it():
    monitor = Monitor(threshold=0.0, target_eta=0.0175)
    report = replace(monitor.report(), status="met")
    given = VerdictInputs(Settings(threshold=0.0), [TargetedFigure(0, 0.01741, 0.0, 0.0)])
    assert verdict(report, given).endswith("η = 0.0175 is met: the widest bound is 0.0175.")
