"""The review page in a real browser."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from cfstream.publish.page import content_security_policy, render_page
from cfstream.snapshot import Alert, StreamReport
from tests.support import snapshots
from tests.support.running.browser import chromium, visit

pytestmark = pytest.mark.slow

HOSTILE = '</script><img src=x onerror="document.title=1"><b>{{ 7 * 7 }}</b>&amp;'
WHITE, DARK = "rgb(255, 255, 255)", "rgb(25, 30, 40)"
PATIENT = {"timeout": 60_000}


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser, tmp_path):
    def open_page(snapshot, history=None, plans=None, **options):
        path = tmp_path / "review.html"
        path.write_text(render_page(snapshot, history or {}, plans or {}), "utf-8")
        return visit(browser, path.as_uri(), **options)

    return open_page


def loans(*slices):
    snapshot = snapshots.snapshot(snapshots.report(), *slices)
    return snapshot, {"loans": snapshots.history()}, {"loans": snapshots.advice()}


def test_every_kind_of_monitor_loads_with_no_console_error_and_no_request(opened):
    history = {"loans": snapshots.history(), "weekly": snapshots.history(time=None)}
    plans = {"loans": snapshots.advice(), "fraud": replace(snapshots.advice(), plan=None)}
    with opened(snapshots.everything(), history, plans) as seen:
        seen.draw_all()
        page = seen.page
        titles = page.locator("[data-name=loans] figcaption").all_inner_texts()
        assert [re.fullmatch(r"(.*): .*\d.*", title)[1] for title in titles] == [
            "Scores of bad cases",
            "Scores of good cases",
            "η over time",
            "Error rate over time",
            "What each cost buys",
        ]
        assert page.locator(".chart:has(path.js-line)").count() == page.locator(".chart").count()
        assert page.inner_text("[data-name=loans] h2").startswith("Waiting will not make")
        assert page.inner_text("[data-name=loans] .finding") == "The target of 0.08 is blocked."
        assert not re.search(r"\b(None|NaN|undefined|null)\b", page.inner_text("main"))
        page.get_by_role("link", name="calls").press("Enter")
        expect(page.locator("article[data-name=calls]")).to_be_focused(**PATIENT)
        assert seen.problems == []
        assert [url.rpartition("/")[2] for url in seen.requests] == ["review.html"]


def test_markup_in_users_text_stays_text(opened):
    alerts = (Alert(HOSTILE, HOSTILE),)
    whole = snapshots.report(name=HOSTILE, verdict=HOSTILE, notes=(f"`{HOSTILE}`",), alerts=alerts)
    segment = snapshots.report(name=HOSTILE, segment={HOSTILE: HOSTILE + "\u202e"})
    stream = StreamReport(HOSTILE, HOSTILE, True, None)
    snapshot = snapshots.snapshot(whole, segment, streams=(stream,), alerts=alerts)
    advice = snapshots.advice(summary=HOSTILE, config=HOSTILE, notes=(HOSTILE,))
    with opened(snapshot, plans={HOSTILE: advice}) as seen:
        seen.draw_all()
        assert seen.page.inner_text(".slices th[scope=row]") == HOSTILE + r"\u202e"
        assert seen.page.inner_text("pre").strip() == HOSTILE
        assert seen.page.inner_text(".note code") == HOSTILE
        assert seen.page.title() == f"{HOSTILE}: blocked · cfstream"
        assert seen.page.locator("img, b").count() == 0
        assert seen.problems == []


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, tmp_path):
    path = tmp_path / "tampered.html"
    page = render_page(snapshots.snapshot(), {}, {})
    path.write_text(page.replace("<main>", "<main><script>document.title=1</script>"), "utf-8")
    with visit(browser, path.as_uri()) as seen:
        assert seen.page.title() == "cfstream review"
        assert "Content Security Policy" in seen.problems[0]
    assert "unsafe" not in content_security_policy()


def test_dark_mode_follows_the_system_and_the_button(opened):
    with opened(*loans(), color_scheme="dark") as seen:
        seen.draw_all()
        card, line = seen.page.locator(".verdict"), seen.page.locator("path.js-line").first
        expect(card).to_have_css("background-color", DARK, **PATIENT)
        expect(line).to_have_css("stroke", "rgb(69, 207, 212)", **PATIENT)
        seen.page.get_by_role("button", name="Dark mode", pressed=True).press("Space")
        expect(card).to_have_css("background-color", WHITE, **PATIENT)
        expect(line).to_have_css("stroke", "rgb(8, 122, 128)", **PATIENT)


def test_a_phone_needs_no_sideways_scrolling(opened):
    with opened(*loans(snapshots.segment("x" * 200), snapshots.window())) as seen:
        seen.draw_all()
        seen.page.set_viewport_size({"width": 340, "height": 700})
        first = seen.page.locator(".chart svg").first
        expect(first).to_have_attribute("width", re.compile(r"^2\d\d$"), **PATIENT)
        assert seen.page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_keyboard_reaches_a_chart_and_reads_its_points(opened):
    with opened(*loans()) as seen:
        seen.draw_all()
        seen.page.get_by_role("link", name="Long-run average").press("Enter")
        for key in ("Tab", "ArrowRight", "ArrowRight"):
            seen.page.keyboard.press(key)
        reading = "Score up to 0.2. 10.0% to 30.0%. Estimate 20.0%"
        assert seen.page.locator("output").first.text_content() == reading
        expect(seen.page.locator(".hovertext")).to_contain_text("10.0% to 30.0%", **PATIENT)
        assert seen.problems == []


def test_print_is_light_and_has_the_charts_that_were_never_scrolled_to(opened):
    many = snapshots.snapshot(*(snapshots.report(name=f"m{place}") for place in range(4)))
    with opened(many, color_scheme="dark") as seen:
        assert seen.page.locator(".chart").last.locator("svg").count() == 0
        seen.page.evaluate(
            """addEventListener("beforeprint", () => window.printed = [
                getComputedStyle(document.querySelector(".verdict")).backgroundColor,
                document.querySelectorAll(".chart:has(path.js-line)").length])"""
        )
        assert seen.page.pdf().startswith(b"%PDF")
        assert seen.page.evaluate("printed") == [WHITE, 8]
        expect(seen.page.locator(".verdict").first).to_have_css("background-color", DARK, **PATIENT)


def test_a_thousand_segments_are_all_there_with_the_best_known_folded_away(opened):
    with opened(*loans(*(snapshots.segment(f"s{place}") for place in range(1000)))) as seen:
        names = seen.page.locator(".slices th[scope=row]")
        assert names.count() == 1000
        assert names.first.is_visible()
        assert not names.last.is_visible()
        seen.page.get_by_text("985 more").press("Enter")
        assert names.last.is_visible()
