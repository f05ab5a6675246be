"""Which column is which field: a column must have both a fitting name and fitting cells."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cfstream.cli.guessing import vocabulary
from cfstream.cli.guessing.findings import Finding, Findings
from cfstream.cli.guessing.joining import joining_id, repeating_id
from cfstream.cli.guessing.sample import FileSample
from cfstream.cli.guessing.spelling import time_settings
from cfstream.errors import CfstreamError
from cfstream.stream.decoding.choices import USUAL
from cfstream.stream.decoding.conventions import settled
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import Cells, is_blank, listing, shown
from cfstream.stream.decoding.times import is_time_of_day
from cfstream.stream.formats import FIELDS, FieldNames, InputFormat, listed, name_key, value_key

# A field that comes earlier has first choice of the columns.
_ORDER = (
    "propensity",
    "amount",
    "score",
    "explored",
    "eligible",
    "accepted",
    "label",
    "time",
    "id",
)
# With the wrong one of these the report is wrong, so a tie is never broken for the user.
_VITAL = ("score", "label", "accepted", "explored", "eligible", "propensity")
_DATE_OR_TIME = frozenset({"date", "day", "datum", "time", "clock", "zeit", "uhrzeit"})
_CELLS_JUDGED = 2000
_MOST_LABEL_VALUES, _MOST_NAMES = 12, 30
_NEARLY_ALL = 0.95


def guess_fields(
    samples: Sequence[FileSample],
    baseline: FileSample | None,
    given: InputFormat,
    findings: Findings,
) -> FieldNames:
    everything = [*samples, *filter(None, [baseline])]
    chosen: dict[str, list[str]] = {}
    for field in FIELDS:
        if getattr(given.fields, field) is not None:
            _check_present(field, given.fields.names(field), everything)
            findings.fields[field] = Finding(getattr(given.fields, field))
            chosen[field] = list(listed(getattr(given.fields, field)))
    for field in (field for field in _ORDER if field not in chosen):
        taken = {name_key(name) for names in chosen.values() for name in names}
        files = everything if field in ("score", "label", "eligible", "amount") else samples
        names, finding = _guess(field, files, taken, chosen, given)
        if field == "id":
            score = tuple(chosen["score"])
            better = joining_id(samples, score, taken, names)
            if better := better or repeating_id(samples, score, taken, names):
                names, finding = [] if better.is_question else list(listed(better.value)), better
        if (
            field == "time"
            and "date" not in chosen
            and (pair := _date_and_time(samples, names, taken, given))
        ):
            chosen["date"], names = [pair[0]], [pair[1], *(n for n in names if n not in pair)]
            findings.fields["date"] = Finding(pair[0], f"Its time of day is in {shown(pair[1])}.")
            finding = Finding(names[0] if len(names) == 1 else names)
        chosen[field] = names
        if finding:
            findings.fields[field] = finding
    fields = {field: tuple(names) for field, names in chosen.items() if field in findings.fields}
    return FieldNames(**fields)


def missing_time(
    samples: Sequence[FileSample], fields: FieldNames, given: InputFormat
) -> Finding | None:
    """The question to ask where decisions must have a time, and no name says which it is."""
    decisions = [sample for sample in samples if sample.named(fields.names("score"))]
    untimed = [sample for sample in decisions if not sample.named(fields.names("time"))]
    if not untimed:
        return None
    dates = [name for one in samples for name in one.columns if _fits("time", one, name, given)]
    which = f"Which column is it: {listing(dates)}?" if dates else "No column holds dates."
    return Finding.question(
        f"With a maturity, each decision needs a time. {which} (--field time=NAME, once for each)"
    )


def words_in(cells: Cells) -> Counter[str]:
    """How often each value occurs, under its first spelling."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        if not is_blank(cell):
            key = value_key(cell)
            counts[spellings.setdefault(key, key if type(cell) is not str else cell.strip())] += (
                count
            )
    return counts


def flag_meaning(word: str, given: InputFormat) -> int | None:
    key = value_key(word)
    for meaning, mine, known in (
        (1, given.true_values, vocabulary.ACCEPTED),
        (0, given.false_values, vocabulary.DECLINED),
    ):
        if key in map(value_key, listed(mine)) or vocabulary.plain_word(key) in known:
            return meaning
    return USUAL.get(key)


def _check_present(field: str, names: tuple[str, ...], samples: Sequence[FileSample]) -> None:
    for name in names:
        # Lists are not sampled, so a place within one cannot be checked.
        within_list = any(step.isdigit() for step in name.split(".")[1:])
        if not within_list and not any(sample.named((name,)) for sample in samples):
            raise CfstreamError(
                f"--field {field}: no sample has a column {shown(name)}; "
                f"they have {listing((n for one in samples for n in one.columns), _MOST_NAMES)}"
            )


def _date_and_time(
    samples: Sequence[FileSample], guessed: list[str], taken: set[str], given: InputFormat
) -> tuple[str, str] | None:
    """The columns of a day and of a time of day that belong together."""

    def stem(name: str) -> set[str]:
        return {word for word in vocabulary.words_of(name) if " " not in word} - _DATE_OR_TIME

    for sample in samples:
        free = [name for name in sample.columns if name_key(name) not in taken]
        for clock in free:
            if is_time_of_day(next((c for c in sample.columns[clock] if not is_blank(c)), None)):
                days = [name for name in free if stem(name) == stem(clock)]
                if clock in guessed:
                    days += [name for name in free if vocabulary.words_of(name) & _DATE_OR_TIME]
                elif not set(days) & set(guessed):
                    continue
                if day := next((name for name in days if _fits("time", sample, name, given)), None):
                    return day, clock
    return None


def _guess(
    field: str,
    samples: Sequence[FileSample],
    taken: set[str],
    chosen: dict[str, list[str]],
    given: InputFormat,
) -> tuple[list[str], Finding | None]:
    names: list[str] = []
    passed_over: list[str] = []
    if field == "time":  # The first name wins, and decisions may have the outcomes' too.
        samples = sorted(samples, key=lambda one: not one.named(tuple(chosen["score"])))
    for sample in samples:
        if sample.named(tuple(names)):
            continue
        is_decisions = bool(sample.named(tuple(chosen.get("score", ()))))
        if not is_decisions and field not in ("score", "amount", "label", "time", "id"):
            continue
        if sample.label is not None and field not in ("time", "id"):
            continue
        best = _best_columns(field, sample, taken, given, is_decisions)
        if field == "id" and len(best) > 1:
            best = [name for name in best if all(s.named((name,)) for s in samples)] or best
        if len(best) > 1 and field in _VITAL:
            ask = f"Which column is it: {listing(best)}? (--field {field}=NAME)"
            return [], Finding.question(ask)
        names += best[:1]
        passed_over += best[1:]
    if not names:
        return [], _not_found(field, samples)
    if [name_key(name) for name in names] == [field]:
        return names, None
    reason = "Guessed from the name and the cells."
    if passed_over:
        reason += f" It could also be {listing(passed_over)}."
    return names, Finding(names[0] if len(names) == 1 else names, reason)


def _not_found(field: str, samples: Sequence[FileSample]) -> Finding | None:
    if field == "label" and any(sample.label is not None for sample in samples):
        return None
    if field in ("score", "label") and not any(sample.named((field,)) for sample in samples):
        names = listing((name for sample in samples for name in sample.columns), _MOST_NAMES)
        none = ', or "" if the samples have none' if field == "label" else ""
        ask = f"Which column is it: {names}? (--field {field}=NAME{none})"
        if field == "label" and len(samples) > 1:
            ask += (
                " If a file lists only bad cases, such as chargebacks, declare their label "
                "(--file-label FILE=LABEL)."
            )
        return Finding.question(ask)
    if field == "id" and any(sample.named(("id",)) for sample in samples):
        return Finding.question(
            'The column "id" repeats, and cases that share an id count once. Is it the id of a '
            'case? (--field id=id if so, or else --field id="")'
        )
    return None


def _best_columns(
    field: str, sample: FileSample, taken: set[str], given: InputFormat, is_decisions: bool
) -> list[str]:
    free = [name for name in sample.columns if name_key(name) not in taken]
    exact = [name for name in free if name_key(name) == field]
    if exact and field != "id":
        return exact[:1]
    never = vocabulary.NEVER.get(field, frozenset())
    words = {name: vocabulary.words_of(name) for name in free}
    tiers = [exact] + [
        [name for name in free if words[name] & marks and not words[name] & never]
        for marks in vocabulary.NAMES[field]
    ]
    if field == "label":
        tiers.insert(1, [name for name in free if _has_outcome_words(sample.columns[name])])
    if field == "time":
        run_on = [name for name in free if name.lower().endswith(("date", "datum"))]
        tiers.append([name for name in run_on if not words[name] & never])
    if field == "time" and is_decisions:
        other = vocabulary.NOT_DECISION_TIME
        tiers[:0] = [[name for name in tier if not words[name] & other] for tier in tiers]
    for tier in tiers:
        if fitting := [name for name in tier if _fits(field, sample, name, given)]:
            if field == "time":
                fitting.sort(key=lambda name: sum(map(is_blank, sample.columns[name])))
            return fitting
    return []


def _has_outcome_words(cells: Cells) -> bool:
    words = {vocabulary.plain_word(value_key(cell)) for cell in set(cells[:_CELLS_JUDGED])}
    return bool(words & vocabulary.GOOD and words & vocabulary.BAD)


def _fits(field: str, sample: FileSample, name: str, given: InputFormat) -> bool:
    cells = [cell for cell in sample.columns[name] if not is_blank(cell)]
    if not cells:
        return False
    if field == "id":
        return _is_an_id(name, sample)
    if field == "label":
        return len(set(cells)) < 100 and len(words_in(cells)) <= _MOST_LABEL_VALUES
    if field in ("explored", "accepted", "eligible"):
        counts = words_in(cells)
        meanings = {word: flag_meaning(word, given) for word in counts}
        known = sum(counts[word] for word, meaning in meanings.items() if meaning is not None)
        # A "status" of true or false is more likely an outcome than a decision.
        telling = field != "accepted" or vocabulary.words_of(name) & vocabulary.NAMES[field][0]
        return known > len(cells) * (0.5 if telling else _NEARLY_ALL) and bool(
            telling or not all(value_key(word) in USUAL for word in counts)
        )
    cells = cells[:_CELLS_JUDGED]
    if field == "time":
        return time_settings(cells, given) is not None
    decimal = settled(given, {"score": cells}).decimal or "."
    numbers = read_numbers(cells, decimal)[0]
    numbers = numbers[np.isfinite(numbers)]
    return len(numbers) >= _NEARLY_ALL * len(cells) and (field != "score" or len(set(numbers)) > 2)


def _is_an_id(name: str, sample: FileSample) -> bool:
    """Each id is on one row, or on two that differ as a decision and its outcome do."""
    cells = sample.columns[name]
    if sum(map(is_blank, cells)) > (1 - _NEARLY_ALL) * len(cells):
        return False
    if len(set(cells)) >= 0.999 * len(cells):
        return True
    kinds = zip(*(map(is_blank, column) for column in sample.columns.values()), strict=True)
    return len(set(zip(cells, kinds, strict=True))) >= 0.999 * len(cells)
