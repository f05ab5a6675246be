"""The review page's cohorts, in each state, in a real browser."""

import re
from functools import cache

import pytest
from playwright.sync_api import expect

from cfstream.monitor.engine import Engine
from cfstream.publish.cohorts.wording import LABELS, limits
from cfstream.publish.review.terms import Vocabulary
from cfstream.stream.formats import LabelValues
from tests.support.cases import spec_of
from tests.support.reviews import STATES, engine_in, fed, materials, page_of
from tests.support.running import firefox
from tests.support.running.browser import chromium, visit

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review")]

PATIENT = {"timeout": 60_000}
HOSTILE = "</script><img src=x><b>{{ 7 * 7 }}"
FIRST_SCREENS = {
    "empty": ("No decision has been read yet.", "Send decisions."),
    "no exploration": (
        "Of 741 cases accepted in April 2024, 32.8% went bad.",
        "Let a small random share",
    ),
    "no baseline": ("as precise as you asked for.", "Wait for more cases."),
    "drifted": ("65.8% ended as “defaulted”.", "a stricter cut-off: 0.9, in place of 0.5."),
    "breached": ("A target was missed in April 2024", "accepted 9.5% of cases, not 49.4%"),
    "blocked": ("Waiting will not pin down", "Let a random share of the declined"),
    "self-selected": ("20.7% to 42.7% went bad.", "Say what a good case earns"),
    "risk scores": ("31.4% went bad.", "a stricter cut-off: 0.4, in place of 0.5."),
}
engine_for = cache(engine_in)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser, tmp_path):
    def open_page(*engines, at="", **options):
        (path := tmp_path / "review.html").write_text(page_of(*engines), "utf-8")
        return visit(browser, path.as_uri() + at, **options)

    return open_page


@pytest.mark.parametrize("state", STATES)
def test_each_state_says_what_happened_and_what_to_do_on_a_phone_in_the_dark(opened, state):
    phone = {"viewport": {"width": 320, "height": 700}, "color_scheme": "dark"}
    with opened(engine_for(state), **phone) as seen:
        page, (headline, step) = seen.page, FIRST_SCREENS[state]
        assert headline in page.inner_text("h2") and step in page.inner_text(".step")
        assert not re.search(r"η|δ|[Ll]abel|cohort", page.inner_text(".verdict"))
        assert not re.search(
            r"\b(None|NaN|undefined|null|[Ll]abel [01])\b", page.inner_text("main")
        )
        seen.draw_all()
        overflows = "all => all.map(each => each.scrollWidth - each.clientWidth)"
        assert not any(page.eval_on_selector_all("html, .scroll", overflows))
        for link in page.locator(".contents a").all():
            assert page.locator(link.get_attribute("href")).count() == 1
        page.locator(".step a").press("Enter")
        page.wait_for_function("() => document.activeElement.id.startsWith('monitor-1-')")
        assert seen.problems == [] and len(seen.requests) == 1


def test_firefox_draws_each_state_on_a_phone(tmp_path):
    urls = []
    for state in STATES:
        (path := tmp_path / f"{state}.html").write_text(page_of(engine_for(state)), "utf-8")
        urls.append(path.as_uri())
    script = """async () => {
        for (const chart of document.querySelectorAll(".chart")) {
            chart.scrollIntoView();
            while (!chart.querySelector("svg")) await new Promise(go => setTimeout(go, 20));
        }
        const root = document.documentElement;
        return [document.querySelector("h2").innerText, root.scrollWidth - root.clientWidth];
    }"""
    seen = firefox.evaluated(tmp_path, urls, script)
    for state, ((headline, overflow), logged, requested) in zip(STATES, seen, strict=True):
        assert FIRST_SCREENS[state][0] in headline
        assert (overflow, logged) == (0, [])
        assert [url for url in requested if not url.startswith(("file:", "data:"))] == []


def test_an_empty_monitor_has_no_alert_no_chart_and_no_passing_check(opened):
    with opened(engine_for("empty")) as seen:
        assert seen.page.locator(".alert, .chart, .passing").count() == 0


def test_the_sections_come_in_order_and_agree_with_the_json(opened):
    (material,) = materials(engine_for("drifted"))
    with opened(engine_for("drifted")) as seen:
        page, latest = seen.page, material.monitor.cohorts[-1]
        order = page.eval_on_selector_all(
            "article [id]:not(svg *)", "all => all.map(e => e.id.slice(10))"
        )
        assert order == [
            *("trends", "vintage", "period", "bands", "cutoffs", "challenger", "groups"),
            *("spend", "quality", "long-run", "method"),
        ]
        assert page.inner_text("figcaption").startswith("Bad rate among accepted rose from")
        rows = page.eval_on_selector_all(
            "[aria-label='Figures for 2024-08'] tbody tr",
            "all => all.map(row => [row.cells[0].textContent, row.cells[1].textContent])",
        )
        assert {name: text.removesuffix(" EUR") for name, text in rows} == {
            LABELS[name].name: limits(name, figure)
            for name, figure in latest.figures.items()
            if figure
        }


def test_a_period_and_a_segment_are_chosen_by_keyboard_and_have_a_url(opened):
    with opened(engine_for("drifted")) as seen:
        page = seen.page
        page.get_by_role("combobox", name="Period").press("ArrowDown")
        expect(page.locator("#monitor-1-bands h3")).to_have_text("Scores in July 2024", **PATIENT)
        page.locator("select[name=segment]").select_option("region=west")
        expect(page.locator("#monitor-1-trends h4")).to_have_text("region=west", **PATIENT)
        at = "#" + page.url.partition("#")[2]
        page.go_back()
        expect(page.locator("#monitor-1-trends h4")).to_have_count(0, **PATIENT)
    with opened(engine_for("drifted"), at=at) as seen:
        assert seen.page.inner_text("#monitor-1-bands h3") == "Scores in July 2024"
        assert seen.page.inner_text("#monitor-1-trends h4") == "region=west"
        seen.page.locator("select[name=cohort]").select_option("2024-06 to 2024-08")
        expect(seen.page.locator("[data-choice=cohort] h3").first).to_contain_text(
            "4,500 cases", **PATIENT
        )
        seen.page.locator("#monitor-1-bands .chart").scroll_into_view_if_needed()
        seen.page.locator("#monitor-1-bands .chart svg").first.wait_for()
        assert seen.problems == []


def test_the_printed_pack_has_every_chart_and_says_what_it_rests_on(opened):
    with opened(engine_for("drifted"), color_scheme="dark") as seen:
        seen.page.evaluate(
            """addEventListener("beforeprint", () => window.left =
                document.querySelectorAll(".chart:not(:has(svg)), details:not([open])").length)"""
        )
        assert seen.page.pdf().startswith(b"%PDF") and seen.page.evaluate("left") == 0
        method = seen.page.inner_text("#monitor-1-method") + seen.page.inner_text("footer")
        for words in (
            "2023-12 to 2024-08",
            "Accepts scores",
            "loans.csv",
            "final after 60d",
            "cfstream 0.",
        ):
            assert words in method


def test_the_worst_monitor_comes_first_with_a_way_back_and_dark_mode_is_remembered(opened):
    with opened(engine_in("no exploration", "calm"), engine_in("breached", "troubled")) as seen:
        page = seen.page
        assert page.locator("#monitors a").all_inner_texts() == ["troubled", "calm"]
        page.get_by_role("link", name="All monitors").last.press("Enter")
        expect(page.locator("#monitors")).to_be_focused(**PATIENT)
        page.get_by_role("button", name="Copy").press("Enter")
        assert page.evaluate("getSelection().toString()").startswith("cfstream plan")
        page.get_by_role("button", name="Dark mode").press("Space")
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "dark", **PATIENT)


def test_users_words_stay_text(opened):
    words = dict.fromkeys(("name", "bad_name", "currency"), HOSTILE)
    engine = Engine([spec_of(segment_by="region", loss=1, **words)])
    with opened(fed(engine, months=2, cases=200, regions=(HOSTILE, "b"))) as seen:
        seen.page.locator("select[name=segment]").select_option(f"region={HOSTILE}")
        expect(seen.page.locator("#monitor-1-trends h4")).to_contain_text(HOSTILE, **PATIENT)
        seen.draw_all()
        assert HOSTILE in seen.page.inner_text("h2")
        assert seen.page.locator("img, b").count() == 0 and seen.problems == []


def test_outcomes_take_the_inputs_words_unless_those_are_codes():
    def terms(one, zero, **settings):
        found = Vocabulary.of(spec_of(**settings).settings, LabelValues(one, zero))
        return found.went_bad, found.reworded("Label 0 and label 1")

    assert terms("Repaid", "Charged Off") == (
        "ended as “Charged Off”",
        "“Charged Off” cases and “Repaid” cases",
    )
    assert terms("Y", "N", accept="below") == ("went bad", "Good cases and bad cases")
