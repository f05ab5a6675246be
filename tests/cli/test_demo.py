"""The demo's headings are fixed, so its figures must bear them out."""

import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def numbers(pattern, story):
    found = re.findall(pattern.replace("#", r"(-?[\d,]+(?:\.\d+)?)"), story)
    assert found, pattern
    return [[float(number.replace(",", "")) for number in each] for each in found]


def test_the_figures_bear_out_the_story():
    command = [sys.executable, "-m", "cfstream", "demo"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    story = " ".join(printed.split())

    ((before, after),) = numbers(r"approved goes from #% in \S+ to #%", story)
    assert after < before - 10

    months = numbers(r"\d{4}-\d\d #% #% #% to #%", story)
    assert len(months) == 4
    assert all(lower <= truth <= upper for _, truth, lower, upper in months)
    ordinary, truths, *_ = zip(*months, strict=True)
    assert max(ordinary) - min(ordinary) < 2 and truths[-1] > truths[0] + 15

    assert re.findall(r"The target is (\w+)", story) == ["blocked", "met"]
    ((budget, forecast),) = numbers(r"at most # a month, .* a cost of #\.", story)
    ((earned, profit),) = numbers(r"even earn #, beside a profit of #", story)
    assert earned > 0 and forecast <= budget < profit / 10
    ((lower, upper, truth),) = numbers(r"away #% to #% of good applicants \(truth: #%", story)
    assert lower <= truth <= upper <= lower + 5

    ((lower, upper, truth),) = numbers(r"by # to # \(truth: #\)", story)
    assert 0 < lower <= truth <= upper
    assert re.search(r"0\.55 \S+ \S+ to \S+ better", story)
