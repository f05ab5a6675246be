"""The reader's own words for outcomes, money and periods."""

import re
from dataclasses import dataclass
from datetime import date

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import Cohort, MonitorCohorts
from cfstream.monitor.setup.settings import Settings
from cfstream.publish.cohorts.wording import label, limits
from cfstream.stream.formats import LabelValues, listed

_LABEL = re.compile(r"\b([Ll])abel ([01])\b")
_MONTH = re.compile(r"\b[0-9]{4}-[0-9]{2}\b")


@dataclass(frozen=True, slots=True)
class Vocabulary:
    bad_label: int
    bad: str | None = None
    good: str | None = None
    currency: str | None = None

    @classmethod
    def of(cls, settings: Settings, labels: LabelValues) -> "Vocabulary":
        """The settings' names, or else the input's words for the labels."""
        bad_label = int(settings.accept == "below")
        spelled = [_word(listed(values)) for values in (labels.zero, labels.one)]
        bad, good = spelled[bad_label], spelled[1 - bad_label]
        return cls(
            bad_label, settings.bad_name or bad, settings.good_name or good, settings.currency
        )

    @property
    def went_bad(self) -> str:
        return "went bad" if self.bad is None else f"ended as “{self.bad}”"

    @property
    def meaning(self) -> str:
        named = (
            f"{side} means “{word}”"
            for side, word in (("Bad", self.bad), ("good", self.good))
            if word
        )
        text = ", and ".join(named)
        return f"{text[0].upper()}{text[1:]}." if text else ""

    def limits(self, name: str, figure: Figure | None, *, short: bool = False) -> str:
        text = limits(name, figure, short=short)
        return self.money(text) if figure and label(name).is_money else text

    def money(self, text: str) -> str:
        return f"{text} {self.currency}" if self.currency else text

    def reworded(self, text: str) -> str:
        """With "label 0" and "label 1" as the kinds of case that they stand for."""

        def cases(found: re.Match[str]) -> str:
            is_bad = int(found[2]) == self.bad_label
            word = self.bad if is_bad else self.good
            kind = f"“{word}”" if word else "bad" if is_bad else "good"
            return f"{kind.capitalize() if found[1] == 'L' and not word else kind} cases"

        return _LABEL.sub(cases, text)


def period(monitor: MonitorCohorts, cohort: Cohort) -> str:
    """For a sentence, after "in"."""
    if cohort.name == "overall":
        return "all cases so far"
    if monitor.cohort != "month":
        return cohort.name
    return _MONTH.sub(lambda month: f"{date.fromisoformat(month[0] + '-01'):%B %Y}", cohort.name)


def _word(values: tuple[object, ...]) -> str | None:
    """None for codes such as 1, Y or true, which tell a reader nothing."""
    words = [value for value in values if isinstance(value, str)]
    telling = [w for w in words if len(w) > 1 and w.lower() not in ("yes", "no", "true", "false")]
    return " or ".join(w for w in telling if any(map(str.isalpha, w))) or None
