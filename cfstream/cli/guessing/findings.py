"""What `init` has worked out, and what it has to ask."""

from dataclasses import dataclass, field
from typing import Any

from cfstream.stream.formats import UNDECIDED


@dataclass(frozen=True, slots=True)
class Finding:
    value: Any
    reason: str = ""
    """Empty where the user gave the value."""
    is_question: bool = False

    @classmethod
    def question(cls, text: str, value: Any = UNDECIDED) -> "Finding":
        return cls(value, text, is_question=True)


@dataclass(slots=True)
class Findings:
    """The keys of each table of the config."""

    monitor: dict[str, Finding] = field(default_factory=dict)
    input: dict[str, Finding] = field(default_factory=dict)
    fields: dict[str, Finding] = field(default_factory=dict)
    labels: dict[str, Finding] = field(default_factory=dict)
    baseline_labels: dict[str, Finding] = field(default_factory=dict)
    proposals: dict[str, Finding] = field(default_factory=dict)
    """Keys of [[monitor]] that are written as comments, since a wrong value would lose events."""
    source_decimals: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def tables(self) -> dict[str, dict[str, Finding]]:
        return {
            "[[monitor]]": self.monitor,
            "[monitor.baseline_input.labels]": self.baseline_labels,
            "[input]": self.input,
            "[input.fields]": self.fields,
            "[input.labels]": self.labels,
        }

    @property
    def is_complete(self) -> bool:
        return not any(
            one.is_question for table in self.tables().values() for one in table.values()
        )
