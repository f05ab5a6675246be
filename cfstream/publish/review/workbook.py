"""The review as an Excel workbook. Numbers and dates are real ones, and text is never a formula."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from typing import Any, Final, TypeAlias

import msgspec

from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.monitor.setup.calendar import zone_of
from cfstream.planning.results import Advice
from cfstream.publish import tables, wording
from cfstream.publish.cohorts.csv_rows import COLUMNS, report_rows
from cfstream.publish.cohorts.wording import LABELS, segment_name
from cfstream.publish.review import sections
from cfstream.publish.review.material import CohortMaterial, Provenance
from cfstream.publish.review.summary import summary
from cfstream.snapshot import MonitorReport, Snapshot, is_whole
from cfstream.times import parse_moment
from cfstream.words import printable

_Value: TypeAlias = str | float | datetime | None
_Row: TypeAlias = Mapping[str, _Value]

_MOST_ROWS: Final = 2**20 - 1
_NUMBERS: Final = ("estimate", "lower", "upper", "floor", "labelled_only")
_ORDER: Final = (
    *COLUMNS[: COLUMNS.index("figure")],
    "meaning",
    *COLUMNS[COLUMNS.index("figure") :],
)
_WIDTHS: Final = {"item": 24, "value": 110, "meaning": 32, "figure": 24, "notes": 60, "text": 110}
_READING: Final = (
    "The truth lies between lower and upper. An estimate has no guarantee, labelled_only is what "
    "known outcomes alone would say, and floor is half the part of the range that censored cases "
    "leave. Figures whose names start with assumed_ are not certified. Cells hold more digits "
    "than they show. A period ends just before its end date."
)


def require_writer() -> Any:
    try:
        import xlsxwriter
    except ImportError:
        raise CfstreamError(
            "writing a workbook needs `pip install 'cfstream[excel]'`; or write an .html file"
        ) from None
    return xlsxwriter


def render_workbook(
    snapshot: Snapshot,
    plans: Mapping[str, Advice],
    cohorts: Sequence[CohortMaterial],
    provenance: Provenance,
) -> bytes:
    materials = {material.monitor.name: material for material in cohorts}
    wholes = [(one, materials.get(one.name)) for one in filter(is_whole, snapshot.monitors)]
    sheets: dict[str, list[_Row]] = {
        "Summary": [row for each in wholes for row in _summary(*each, plans.get(each[0].name))],
        "Method": [*_origin(snapshot, provenance), *(r for each in wholes for r in _method(*each))],
        "Figures": [],
    }
    for material in cohorts:
        for table, row in _cohort_rows(material):
            sheets.setdefault(table.capitalize(), []).append(row)
    sheets["Long run"] = [row for report in snapshot.monitors for row in _long_run(report)]
    sheets["Checks"] = [row for report, _ in wholes for row in _checks(report)]

    file = io.BytesIO()
    with require_writer().Workbook(file) as book:
        writer = _SheetWriter(book)
        for name, rows in sheets.items():
            for page, start in enumerate(range(0, len(rows), _MOST_ROWS), 1):
                writer.add(f"{name} {page}" if start else name, rows[start : start + _MOST_ROWS])
    return file.getvalue()


def _items(monitor: str | None, *pairs: tuple[str, _Value]) -> Iterator[_Row]:
    for item, value in pairs:
        if value not in (None, ""):
            yield {"monitor": monitor, "item": item, "value": value}


def _summary(
    report: MonitorReport, material: CohortMaterial | None, advice: Advice | None
) -> Iterator[_Row]:
    lead = summary(report, material, advice)
    return _items(
        report.name,
        ("Status", lead.status),
        ("Finding", f"{lead.headline} {lead.subheading}".strip()),
        *(("What changed", text) for text in lead.changed),
        *(("What is not known", text) for text in lead.unknown),
        ("Next step", f"{lead.step.action} {lead.step.detail}".strip()),
        ("Long-run average", report.verdict),
        ("Plan (a forecast)", advice.sentence if advice else None),
    )


def _origin(snapshot: Snapshot, provenance: Provenance) -> Iterator[_Row]:
    rejected = tables.rejections(snapshot, provenance.rejected, provenance.shared).rows
    return _items(
        None,
        ("Version", f"cfstream {version('cfstream')}"),
        ("As of (UTC)", _moment(snapshot.as_of, "UTC")),
        *(("Data", source) for source in provenance.sources),
        ("Events", wording.events(snapshot, shared=provenance.shared)),
        *(("Rejected", f"{count}: {cause}") for cause, count in rejected),
        ("How to read", _READING),
    )


def _method(report: MonitorReport, material: CohortMaterial | None) -> Iterator[_Row]:
    yield from _items(
        report.name, ("Policy", wording.policy(report)), ("Confidence", 1 - report.delta)
    )
    if material is None:
        return
    monitor = material.monitor
    if monitor.cohorts:
        yield from _items(
            report.name,
            ("Period from", _moment(monitor.cohorts[0].start, monitor.zone)),
            ("Period until", _moment(monitor.cohorts[-1].end, monitor.zone)),
            ("Cohorts", f"By {monitor.cohort}, with dates in {monitor.zone}."),
        )
    yield from _items(
        report.name,
        ("Outcomes", material.terms.meaning),
        ("Currency", material.terms.currency),
        *(("Assumption", text) for text in sections.assumptions(material)),
    )


def _cohort_rows(material: CohortMaterial) -> Iterator[tuple[str, _Row]]:
    monitor = material.monitor
    every = (*monitor.cohorts, *material.spans.values())
    report = CohortReport(as_of=None, monitors=(msgspec.structs.replace(monitor, cohorts=every),))
    ends = {text for c in (*every, monitor.overall) if c for text in (c.start, c.end) if text}
    dates = {text: _moment(text, monitor.zone) for text in ends}
    for found in report_rows(report):
        row: dict[str, _Value] = dict(found)
        row |= {key: dates.get(str(row[key])) for key in ("start", "end")}
        if label := LABELS.get(str(row["figure"])):
            row["meaning"] = label.name
        table = str(row.pop("table"))
        yield table, {key: row[key] for key in _ORDER if key in row}


def _long_run(report: MonitorReport) -> Iterator[_Row]:
    about: _Row = {
        "monitor": report.name,
        "segment_field": ", ".join(report.segment or ()) or None,
        "segment": segment_name(report.segment) or None,
        "window": report.window,
        "since": _moment(report.since, "UTC"),
        "valid": report.valid,
        "cases": report.arrivals.total,
    }
    for name, rate in {"error_rate": report.error_rate, **tables.shown_rates(report)}.items():
        yield {**about, "figure": name, **{key: getattr(rate, key, None) for key in _NUMBERS}}
    for name, bound in tables.deciding_bounds(report).items():
        figure = f"eta, {name.lower()}{', nominal' * tables.is_nominal(report)}"
        yield {**about, "figure": figure, "upper": bound.eta, "floor": bound.floor}


def _checks(report: MonitorReport) -> Iterator[_Row]:
    found = [
        *((check.name, check.state, check.assumption) for check in report.checks),
        *(
            (alert.name, "alert", f"{alert.message} {alert.detail}".strip())
            for alert in report.alerts
        ),
        *((None, "note", note) for note in report.notes),
    ]
    for name, state, text in found:
        yield {"monitor": report.name, "item": name, "state": state, "text": text}


def _moment(text: str | None, zone: str) -> datetime | None:
    """A workbook's dates have no zone, so they are given by the clock of the cohorts' own."""
    if text is None:
        return None
    return datetime.fromtimestamp(parse_moment(text), zone_of(zone)).replace(tzinfo=None)


class _SheetWriter:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._bold = book.add_format({"bold": True, "bottom": 1})
        self._prose = book.add_format({"text_wrap": True, "align": "left"})
        self._share = book.add_format({"num_format": "0.00##%"})
        self._day = book.add_format({"num_format": "yyyy-mm-dd", "align": "left"})
        self._time = book.add_format({"num_format": "yyyy-mm-dd hh:mm", "align": "left"})

    def add(self, name: str, rows: Sequence[_Row]) -> None:
        used = {key for row in rows for key, value in row.items() if value not in (None, "")}
        keys = list(dict.fromkeys(key for row in rows for key in row if key in used))
        sheet = self._book.add_worksheet(name)
        for column, key in enumerate(keys):
            prose = self._prose if key in ("value", "text") else None
            sheet.set_column(column, column, _WIDTHS.get(key, max(len(key) + 4, 12)), prose)
            sheet.write_string(0, column, key, self._bold)
        for number, row in enumerate(rows, 1):
            label = LABELS.get(str(row.get("figure")))
            for column, key in enumerate(keys):
                is_share = bool(label and label.is_share and key in _NUMBERS)
                self._cell(sheet, number, column, row.get(key), is_share=is_share)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), len(keys) - 1)
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

    def _cell(self, sheet: Any, row: int, column: int, value: _Value, *, is_share: bool) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif isinstance(value, datetime) and value.year > 1900:
            is_day = value.time() == datetime.min.time()
            sheet.write_datetime(row, column, value, self._day if is_day else self._time)
        elif isinstance(value, int | float):
            if math.isfinite(value):
                sheet.write_number(row, column, value, self._share if is_share else None)
        elif value and (text := printable(str(value))).startswith("<r>"):
            # The writer would take such text for its own markup, unless it comes in pieces.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif value:
            sheet.write_string(row, column, text)
