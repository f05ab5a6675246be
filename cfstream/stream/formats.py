"""How a team's files and messages spell their events: the `[input]` table of the config."""

import codecs
import re
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any, Final, Literal, TypeAlias, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from cfstream.errors import CfstreamError
from cfstream.words import composed

Names: TypeAlias = str | tuple[str, ...]
Value: TypeAlias = str | int | bool
Values: TypeAlias = Value | tuple[Value, ...]

TIME_FORMATS: Final = ("seconds", "milliseconds", "microseconds", "nanoseconds", "excel")
SEPARATOR_NAMES: Final = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

UNDECIDED: Final = "TO DECIDE"
"""`init` writes it where an answer belongs. No setting accepts it, so a draft cannot run."""

_S = TypeVar("_S", bound=msgspec.Struct)


class FieldNames(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each field's name in the input, or several if files differ. Dots reach into objects."""

    score: Names | None = None
    label: Names | None = None
    id: Names | None = None
    time: Names | None = None
    explored: Names | None = None
    accepted: Names | None = None
    propensity: Names | None = None
    amount: Names | None = None
    eligible: Names | None = None
    monitor: Names | None = None
    date: Names | None = None
    """The day, where `time` holds only the time of day."""
    challenger: Names | None = None
    net_loss: Names | None = None

    def __post_init__(self) -> None:
        owners: dict[str, str] = {}
        for field in FIELDS:
            for name in listed(getattr(self, field) or ()):
                if name == UNDECIDED:
                    raise CfstreamError(f'fields: {field} is still "{UNDECIDED}"; name its column')
                if owners.setdefault(name_key(name), field) != field:
                    raise CfstreamError(
                        f'fields: "{name}" is given for both {owners[name_key(name)]} and {field}'
                    )

    def names(self, field: str) -> tuple[str, ...]:
        """What to look for. Nothing if the field is set to "", or another has taken its name."""
        given = getattr(self, field)
        if given is not None:
            return tuple(name for name in listed(given) if name)
        taken = {name_key(name) for other in FIELDS for name in listed(getattr(self, other) or ())}
        return () if field in taken else (field,)


FIELDS: Final = FieldNames.__struct_fields__


class LabelValues(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The input's words for each label, and for a label that is not known."""

    one: Values = msgspec.field(default=(), name="1")
    zero: Values = msgspec.field(default=(), name="0")
    unknown: Values = ()

    def __post_init__(self) -> None:
        if bool(listed(self.one)) != bool(listed(self.zero)):
            raise CfstreamError("labels: give the values of both label 1 and label 0")
        _refuse_overlap("labels", self.one, self.zero, self.unknown)

    def in_words(self) -> str:
        """Empty where the input has no words of its own."""
        one, zero = (" or ".join(f'"{word}"' for word in listed(v)) for v in (self.one, self.zero))
        return f"Label 1 is {one}, and label 0 is {zero}." if one else ""


class InputFormat(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What is left unset is taken from the input itself, where that leaves no doubt."""

    fields: FieldNames = msgspec.field(default_factory=FieldNames)
    labels: LabelValues = msgspec.field(default_factory=LabelValues)
    true_values: Values = ()
    false_values: Values = ()
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    time_zone: str | None = None
    no_score: float | tuple[float, ...] = ()
    """Codes that stand in the place of a score, such as 9999."""
    file_label: Literal[0, 1] | None = None
    """For a list of ids: every row is an outcome, with this label unless it gives its own."""

    def __post_init__(self) -> None:
        _refuse_overlap("true_values and false_values", self.true_values, self.false_values)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise CfstreamError(f'separator "{self.separator}" must be one character, or "tab"')
        if self.encoding is not None:
            try:
                "\n".encode(codecs.lookup(self.encoding).name).decode(self.encoding, "replace")
            except (LookupError, ValueError):
                raise CfstreamError(
                    f'encoding "{self.encoding}" is not known; try "utf-8" or "windows-1252"'
                ) from None
        if self.time_format not in (None, *TIME_FORMATS) and "%" not in str(self.time_format):
            raise CfstreamError(
                f'time_format "{self.time_format}" must be a pattern such as "%Y%m%d", '
                f"or one of {', '.join(TIME_FORMATS)}"
            )
        if self.time_zone is not None:
            parse_zone(self.time_zone)

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        if self.separator is None:
            return None
        return SEPARATOR_NAMES.get(self.separator.lower(), self.separator)

    def only(self, *fields: str) -> "InputFormat":
        """With every other field left unread."""
        unread = {field: "" for field in FIELDS if field not in fields}
        return msgspec.structs.replace(self, fields=msgspec.structs.replace(self.fields, **unread))

    def merged(self, override: "InputFormat | None") -> "InputFormat":
        """This format, with whatever `override` sets. Field names are merged one by one."""
        if override is None:
            return self
        fields = _overridden(self.fields, override.fields)
        return msgspec.structs.replace(_overridden(self, override), fields=fields)


def listed(values: Any) -> tuple[Any, ...]:
    """A setting that takes one value or several, as several."""
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def name_key(name: str) -> str:
    """Names are equal whatever their case and padding, and whether " ", "_" or "-" joins words."""
    name = composed(name).replace("\ufeff", "")
    return "_".join(re.split(r"[\s_-]+", name.strip().casefold()))


def value_key(value: object) -> str:
    """Values are equal whatever their case and padding, and 1, 1.0 and "1,00" are equal too."""
    text = " ".join(composed(str(value)).split()).casefold()
    whole = re.fullmatch(r"\+?(-?\d+)(?:[.,]0+)?(?:e\+?0+)?", text)
    return whole[1] if whole else text


def parse_zone(name: str) -> tzinfo:
    """The zone with an IANA name, or with a fixed offset such as "+05:30"."""
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := re.fullmatch(r"([+-])([01]\d):?([0-5]\d)?", name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise CfstreamError(
            f'time_zone "{name}" is not known; write it like "UTC", "Europe/Berlin" or "+05:30"'
        ) from None


def _refuse_overlap(setting: str, *groups: Values) -> None:
    group_of: dict[str, int] = {}
    for index, group in enumerate(groups):
        for value in listed(group):
            if group_of.setdefault(value_key(value), index) != index:
                raise CfstreamError(f'{setting}: "{value}" is given two meanings')


def _overridden(base: _S, override: _S) -> _S:
    changes = {
        field.name: getattr(override, field.name)
        for field in msgspec.structs.fields(override)
        if getattr(override, field.name) != getattr(type(override)(), field.name)
    }
    return type(base)(**(msgspec.structs.asdict(base) | changes))
