"""The review page: one HTML document that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from cfstream import words
from cfstream.monitor.state.history import ending_with
from cfstream.planning.results import Advice
from cfstream.publish import tables, wording
from cfstream.publish.band_chart import band_charts
from cfstream.publish.cohorts import alternatives, assumed, gaps
from cfstream.publish.cohorts import tables as cohort_tables
from cfstream.publish.cohorts import wording as cohort_wording
from cfstream.publish.frontier_chart import frontier_chart
from cfstream.publish.history_charts import error_rate_chart, eta_chart
from cfstream.publish.review import changes, charts, sections
from cfstream.publish.review.material import CohortMaterial, Provenance
from cfstream.publish.review.next_step import follow_up
from cfstream.publish.review.summary import URGENCY, Summary, summary
from cfstream.publish.review.terms import Vocabulary, period
from cfstream.snapshot import HistoryPoint, Snapshot, has_baseline

_SCALES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


@dataclass(frozen=True, slots=True)
class _Review:
    """All that the page shows of one monitor."""

    group: tables.FigureGroup
    summary: Summary
    terms: Vocabulary
    material: CohortMaterial | None
    advice: Advice | None
    history: Sequence[HistoryPoint]


def render_page(
    snapshot: Snapshot,
    history: Mapping[str, Sequence[HistoryPoint]],
    plans: Mapping[str, Advice],
    cohorts: Sequence[CohortMaterial] = (),
    provenance: Provenance | None = None,
) -> str:
    """The page for a snapshot with bands. A monitor may lack a history, a plan or cohorts."""
    materials = {material.monitor.name: material for material in cohorts}
    reviews = []
    for group in tables.groups(snapshot):
        report = group.whole
        material, advice = materials.get(report.name), plans.get(report.name)
        terms = material.terms if material else Vocabulary(int(report.policy.accept == "below"))
        points = ending_with(history.get(report.name, ()), report, snapshot.as_of)
        lead = summary(report, material, advice)
        reviews.append(_Review(group, lead, terms, material, advice, points))
    return _template().render(
        snapshot=snapshot,
        reviews=sorted(reviews, key=lambda review: URGENCY.index(review.summary.status)),
        provenance=provenance or Provenance(),
        version=version("cfstream"),
        policy=_policy(),
        style=_asset("page.css"),
        scripts=_scripts(),
    )


def content_security_policy() -> str:
    """For the HTTP header. The page carries the same, but a header alone can forbid framing."""
    return f"{_policy()}; frame-ancestors 'none'"


@cache
def _policy() -> str:
    """Only the page's own scripts and styles may run, and nothing may be fetched or sent."""
    # Plotly adds an empty style element, and fills it through the object model.
    styles = _hashes(_asset("page.css"), "")
    return (
        f"default-src 'none'; script-src {_hashes(*_scripts())}; "
        f"style-src {styles}; img-src data:; base-uri 'none'; form-action 'none'"
    )


def _hashes(*texts: str) -> str:
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in texts)
    return " ".join(f"'sha256-{digest.decode()}'" for digest in digests)


@cache
def _scripts() -> tuple[Markup, ...]:
    from plotly.offline import get_plotlyjs

    return (
        _asset("before_plotly.js"),
        Markup(get_plotlyjs()),
        _asset("page.js"),
        _asset("choices.js"),
    )


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("assets", name).read_text("utf-8"))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"figures": words, "tables": tables, "wording": wording}
    environment.globals |= {"cohort_tables": cohort_tables, "cohort_wording": cohort_wording}
    drawn = band_charts, charts, error_rate_chart, eta_chart, frontier_chart
    worded = alternatives, assumed, changes, follow_up, gaps, has_baseline, period, sections
    for each in (*drawn, *worded):
        environment.globals[each.__name__.rpartition(".")[2]] = each
    environment.filters |= {"prose": _prose, "scale": _scale}
    return environment.get_template("page.html")


def _printable(value: object) -> object:
    return words.printable(value) if type(value) is str else value


def _prose(text: str) -> Markup:
    """Messages set commands in backticks."""
    escaped = str(escape(words.printable(text)))
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escaped))


def _scale(spans: Sequence[tables.IntervalBar]) -> float:
    """A round number for the right-hand end of a table's interval bars."""
    most = max((max(span.upper or 0, span.labelled_only or 0) for span in spans), default=0)
    return next((scale for scale in _SCALES if most * 1.05 <= scale), 1.0)
