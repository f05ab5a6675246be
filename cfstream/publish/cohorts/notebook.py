"""A cohort report in a notebook."""

import importlib
import io
from typing import Any, Final

from rich.console import Console

from cfstream.convert import not_a_choice
from cfstream.errors import CfstreamError
from cfstream.interfaces import PYTHON, using
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.publish.cohorts.csv_rows import COLUMNS, report_rows
from cfstream.publish.cohorts.terminal import print_cohorts

_NUMBERS: Final = ("score_from", "score_to", "estimate", "lower", "upper", "floor", "labelled_only")
_PAGE = '<pre style="line-height:1.3;white-space:pre;overflow-x:auto">{code}</pre>'


class CohortTable(CohortReport, frozen=True, kw_only=True):
    """A report that shows itself, and gives the rows of its CSV as a frame."""

    def to_pandas(self, table: str | None = "figures") -> Any:
        """A row for each cohort, segment and figure. `table` may name another, or None for all."""
        frame = _library("pandas").DataFrame(self._columns(table))
        return frame.astype(dict.fromkeys(_NUMBERS, "float64"))

    def to_polars(self, table: str | None = "figures") -> Any:
        numbers = dict.fromkeys(_NUMBERS, float)
        return _library("polars").DataFrame(
            self._columns(table), schema_overrides=numbers, strict=False
        )

    def _repr_html_(self) -> str:
        return self._printed().export_html(inline_styles=True, code_format=_PAGE)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._printed().export_text())

    @using(PYTHON)
    def _printed(self) -> Console:
        console = Console(file=io.StringIO(), record=True, width=100, force_jupyter=False)
        print_cohorts(self, console)
        return console

    def _columns(self, table: str | None) -> dict[str, list[Any]]:
        rows = list(report_rows(self))
        tables = dict.fromkeys(row["table"] for row in rows)
        if rows and table is not None and table not in tables:
            raise CfstreamError(not_a_choice("table", table, tables))
        rows = [row for row in rows if table in (None, row["table"])]
        return {name: [row.get(name) for row in rows] for name in COLUMNS}


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise CfstreamError(f"to_{name}() needs `pip install {name}`") from None
