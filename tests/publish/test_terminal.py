import io

import pytest
from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console

from cfstream.publish.terminal import print_report
from cfstream.snapshot import Alert, PolicyReport
from tests.support import snapshots

HOSTILE = "[bold red]x[/] :smile: \x1b[2J\x07\r\u202e"
ESCAPED = r"[bold red]x[/] :smile: \x1b[2J\x07\r\u202e"


def printed(snapshot, width=100, encoding="utf-8", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding, newline="")
    print_report(snapshot, Console(file=file, width=width, **options))
    file.seek(0)
    return file.read()


def words(*reports):
    return " ".join(printed(snapshots.snapshot(*reports)).split())


def test_the_verdict_comes_first():
    assert printed(snapshots.everything()).splitlines()[:2] == [
        "loans: BLOCKED",
        "The target of 0.08 is blocked.",
    ]


@pytest.mark.parametrize(
    "phrase",
    [
        "All cases (certified) 11.0% to 18.9% Labelled cases only (biased) 26.8%",
        "would report 26.8%, which is too high",
        "Label 0 0.060 0.059 0.08 met Label 1 0.104 0.100 0.08 blocked",
        "Nominal (no guarantee) 5.5% to 24.5%",
        "Censored (no label is seen) 30,000 66.7%",
        "Recall 71.2% to 74.4% 73.0%",
        "TargetBlocked: Waiting will not help.",
        "The baseline is small.",
        "Failed: ScoreDrift",
        "45,010 events read, 4 rejected, 5 repeated, 1 skipped",
    ],
)
def test_the_report_says(phrase):
    assert phrase in words(snapshots.report())


def test_with_no_baseline_it_says_what_is_unknown_and_what_exploration_buys():
    text = words(snapshots.no_baseline())
    assert "There is no baseline, and 36,000 arrivals (80.0%) fell where no label" in text
    assert "removes that part" in text
    assert "rises with the score 4.9% to 52.7%" in text
    assert "no baseline" not in words(snapshots.report())


@pytest.mark.parametrize("make", [snapshots.retrained, snapshots.self_selected])
def test_without_bands_the_target_is_shown_against_the_error_rate(make):
    text = words(make())
    assert "Error rate 0.140 0.120 0.08 blocked" in text
    assert "Label 0" not in text


def test_under_the_theorem_method_the_nominal_figures_carry_the_status_and_say_so():
    text = words(snapshots.report(method="theorem"), snapshots.segment("a", method="theorem"))
    assert "Label 1 0.104 0.100 Label 0, nominal 0.060 0.050 0.08 met" in text
    assert "η and the floor are nominal, with no guarantee" in text


def test_void_bounds_are_never_called_certified():
    text = words(snapshots.report(valid=False, status="invalid"))
    assert "none of the bounds below is guaranteed" in text
    assert "certified" not in text.lower()
    assert " met " not in text


def test_a_risk_score_is_described_from_its_own_side():
    policy = PolicyReport(0.3, 0.6, 0.05, "below")
    expected = "Accepts scores below 0.3, and explores 5% of declined cases up to 0.6."
    assert expected in words(snapshots.report(policy=policy))


def test_windows_are_labelled_as_one_look():
    assert "Window (one look)" in words(snapshots.report(), snapshots.window())


def test_the_least_known_segments_are_shown_and_the_rest_counted():
    text = words(snapshots.report(), *(snapshots.segment(f"s{place:03}") for place in range(100)))
    assert text.index("s000") < text.index("s011")
    assert "s012" not in text
    assert "The 88 best known are left out" in text


@pytest.mark.slow
@pytest.mark.parametrize("width", [20, 40, 60, 80])
def test_a_narrow_terminal_loses_no_figure(width):
    snapshot = snapshots.everything()
    narrow = printed(snapshot, width)
    assert max(map(cell_len, narrow.splitlines())) <= width
    figures = {word for word in printed(snapshot).split() if word[0].isdigit() and len(word) < 9}
    assert {figure for figure in figures if figure not in narrow} == set()


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_that_is_not_utf8_spells_out_what_it_cannot_show(encoding):
    text = printed(snapshots.snapshot(snapshots.report(), snapshots.segment("東京")), 100, encoding)
    assert "eta is the most" in text
    assert r"\u6771\u4eac" in text


def test_users_text_is_neither_markup_nor_a_control_code():
    whole = snapshots.report(
        name=HOSTILE, verdict=HOSTILE, notes=(HOSTILE,), alerts=(Alert("A", HOSTILE),)
    )
    segment = replace(snapshots.segment(HOSTILE), name=HOSTILE)
    text = printed(snapshots.snapshot(whole, segment), force_terminal=True, color_system="standard")
    assert text.count(ESCAPED) >= 4
    assert text.count("[bold red]x[/]") == 5
    assert not any(code in text for code in ("\x1b[2J", "\x07", "\r", "\u202e"))
