import re

import numpy as np
import pytest

from tests.support.needs import adult_folder
from tests.support.running.examples import run_example

pytestmark = pytest.mark.slow


def intervals(printed):
    found = re.findall(r"certified: (-?[\d.]+)% to ([\d.]+)%", printed)
    return [(float(lower), float(upper)) for lower, upper in found]


def truths(printed):
    return [float(figure) for figure in re.findall(r"tru(?:e|ly) .*? ([\d.]+)%", printed)]


def write_census(folder):
    """Made-up people, laid out as the census files are."""
    rng = np.random.default_rng(0)
    for name, heading, stop in (("adult.data", "", ""), ("adult.test", "|1x3 Cross\n", ".")):
        years = rng.integers(1, 17, 3000)
        rich = rng.random(3000) < 1 / (1 + np.exp(8 - 0.6 * years))
        lines = (
            f"{20 + i % 40}, ?, 1, School, {years[i]}, Married, Sales, Wife, White, Female, "
            f"{i % 7}, {i % 3}, {30 + i % 20}, Peru, {'>50K' if rich[i] else '<=50K'}{stop}\n"
            for i in range(3000)
        )
        (folder / name).write_text(heading + "".join(lines) + "\n")
    return folder


@pytest.mark.parametrize(
    "folder", [write_census, lambda _: adult_folder()], ids=["made up", "real"]
)
def test_on_adult_the_target_is_blocked_until_the_policy_explores(folder, tmp_path):
    printed = run_example("adult.py", folder(tmp_path))
    (truth,), (censored, exploring) = truths(printed), intervals(printed)
    assert censored[0] < exploring[0] < truth < exploring[1] < censored[1]
    assert re.findall(r": (blocked|met)$", printed, re.MULTILINE) == ["blocked", "met"]


def test_a_folder_without_the_adult_data_is_refused_by_name(tmp_path):
    assert "holds no adult.data" in run_example("adult.py", tmp_path, status=1)
    (tmp_path / "adult.data").write_text("<html>Not found</html>\n")
    assert "is not the Adult data" in run_example("adult.py", tmp_path, status=1)


def test_exploration_narrows_the_phishing_filters_interval():
    printed = run_example("river_phishing.py")
    widths = []
    for truth, (lower, upper) in zip(truths(printed), intervals(printed), strict=True):
        assert lower < truth < upper
        widths.append(upper - lower)
    assert widths[1] < widths[0] / 2


def test_the_scikit_learn_example_covers_the_error_rate_and_the_gain():
    printed = run_example("sklearn_classifier.py")
    assert len(truths(printed)) == 2
    for truth, (lower, upper) in zip(truths(printed), intervals(printed), strict=True):
        assert 0 < lower < truth < upper
