"""All that the samples say, in the order in which each answer makes the next possible."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from cfstream.arrays import Floats, Ternary, as_written
from cfstream.cli.guessing.columns import flag_meaning, guess_fields, missing_time, words_in
from cfstream.cli.guessing.findings import Finding, Findings
from cfstream.cli.guessing.labels import Hints, guess_labels, not_taken_up, unknown_words
from cfstream.cli.guessing.outcomes import (
    copies_the_decision,
    could_be_seen,
    doubt_about_decision,
    doubt_about_silence,
)
from cfstream.cli.guessing.policy import guess_policy
from cfstream.cli.guessing.retention import proposed_retention
from cfstream.cli.guessing.sample import FileSample
from cfstream.cli.guessing.spelling import decimal_setting, time_settings
from cfstream.events.batch import ABSENT, NO_ID, Batch
from cfstream.events.fields import NUMBERS, read_as
from cfstream.stream.decoding.choices import USUAL
from cfstream.stream.decoding.conventions import settled
from cfstream.stream.decoding.doubts import score_codes
from cfstream.stream.decoding.events import Assembler
from cfstream.stream.decoding.identifiers import read_ids
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import Cells, RawTable, is_blank, shown
from cfstream.stream.decoding.times import TimeReader, with_dates
from cfstream.stream.formats import UNDECIDED, InputFormat, LabelValues, listed, value_key

_FLAGS = read_as("flag")


def draft(
    samples: Sequence[FileSample],
    baseline: FileSample | None,
    given: InputFormat,
    settings: Mapping[str, Any],
) -> Findings:
    """`settings` holds the keys of the [[monitor]] table that the user gave."""
    findings = Findings(monitor={key: Finding(value) for key, value in settings.items()})
    for key, value in msgspec.to_builtins(given).items():
        if key not in ("fields", "labels") and value != ():
            findings.input[key] = Finding(value)
    fields = guess_fields(samples, baseline, given, findings)
    if "maturity" in settings and (question := missing_time(samples, fields, given)):
        findings.fields["time"] = question
    rows = _Rows(samples, msgspec.structs.replace(given, fields=fields))

    _decimals(samples, baseline, rows.format, findings)
    findings.input |= time_settings(with_dates(rows.cells("time"), rows.cells("date")), given) or {}
    findings.input |= _flag_words([cell for key in _FLAGS for cell in rows.cells(key)], given)
    rows = rows.of_monitor(findings)

    rows = _without_codes(rows, findings)
    decisions = rows.decisions()
    findings.monitor |= guess_policy(decisions, settings)
    _labels(rows, _Rows([baseline], rows.format) if baseline else None, findings)
    findings.notes += _notes(decisions, rows, findings)
    _lists(samples, findings)
    if any(digest != NO_ID for digest in rows.digests()):
        times = rows.times(findings.input)
        findings.proposals["retention"] = proposed_retention(
            rows.decision_times(times), times, settings.get("maturity")
        )
    return findings


def _lists(samples: Sequence[FileSample], findings: Findings) -> None:
    """What a list of ids with a declared label leaves to be said about the other cases."""
    silence, accept = findings.monitor.get("missing_label"), findings.monitor["accept"]
    declared = {sample.label: sample.path for sample in samples if sample.label is not None}
    if len(declared) != 1:
        return
    ((label, path),) = declared.items()
    if not accept.is_question and label == int(accept.value == "above"):
        findings.notes.append(
            f"Label {label} is the good outcome where accept is {shown(accept.value)}. If {path} "
            f"lists bad cases, its label is {1 - label}."
        )
    if silence is None:
        findings.notes.append(
            f"If every accepted case that {path} does not list has label {1 - label}, set "
            f"missing_label to {1 - label}, and maturity."
        )
    elif silence.value == label:
        findings.monitor["missing_label"] = Finding.question(
            f"{path} lists the cases with label {label}. Should a case of which nothing is heard "
            f"count as that too? If not, say {1 - label}. (--missing-label)"
        )


class _Rows:
    """The rows of several samples, end to end."""

    def __init__(
        self, samples: Sequence[FileSample], input_format: InputFormat, keep: Sequence[bool] = ()
    ) -> None:
        self._samples = samples
        self.format = input_format
        self._keep = keep

    def cells(self, field: str) -> Cells:
        names = self.format.fields.names(field)
        return self._kept([cell for sample in self._samples for cell in sample.cells(names)])

    def _kept(self, cells: Cells) -> Cells:
        return list(compress(cells, self._keep)) if self._keep else cells

    def numbers(self, field: str) -> Floats:
        """Each file has its own decimal mark."""
        parts = [np.empty(0)]
        for sample in self._samples:
            columns = {key: sample.cells(self.format.fields.names(key)) for key in NUMBERS}
            decimal = settled(self.format, columns).decimal
            parts.append(read_numbers(columns[field], decimal)[0])
        numbers = as_written(np.concatenate(parts))
        if field == "score":
            numbers[np.isin(numbers, listed(self.format.no_score))] = np.nan
        return numbers[np.array(self._keep) if self._keep else slice(None)]

    def digests(self) -> list[int]:
        names = self.format.fields.names("id")
        parts = [
            read_ids(sample.cells(names), sample.is_csv and bool(sample.named(names)))[0]
            for sample in self._samples
        ]
        return self._kept([digest for part in parts for digest in part.tolist()])

    def case_scores(self) -> Floats:
        return self._of_case(self.numbers("score"))

    def times(self, found: Mapping[str, Finding]) -> Floats:
        """Close enough to measure delays: a zone that is still in question is taken for UTC."""
        known = {
            key: found[key].value
            for key in ("time_format", "date_order", "time_zone")
            if key in found and not found[key].is_question
        }
        reader = TimeReader(InputFormat(**{"time_zone": "UTC", **known}))
        return reader.read(with_dates(self.cells("time"), self.cells("date")))[0]

    def decision_times(self, times: Floats) -> Floats:
        return self._of_case(np.where(np.isnan(self.numbers("score")), np.nan, times))

    def case_accepted(self) -> Ternary:
        """Whether each row's case was let through, as far as that is logged."""
        accepted, explored = (np.array(self._flags(key), float) for key in ("accepted", "explored"))
        known = self._of_case(np.where(explored == 1, 1, accepted))
        return np.where(np.isnan(known), ABSENT, known).astype(np.int8)

    def _flags(self, field: str) -> Cells:
        cells = self.cells(field)
        meanings = {cell: flag_meaning(str(cell), self.format) for cell in set(cells)}
        return [meanings[cell] for cell in cells]

    def outcomes(self) -> Cells:
        """The label cells, without those that say that there is no outcome."""
        cells = self.cells("label")
        unknown = set(map(value_key, unknown_words(cells, self.format.labels)))
        known = {
            cell for cell in set(cells) if not is_blank(cell) and value_key(cell) not in unknown
        }
        return [cell if cell in known else None for cell in cells]

    def label_column(self) -> str:
        names = self.format.fields.names("label")
        return next((name for sample in self._samples for name in sample.named(names)), "label")

    def reading(self, input_format: InputFormat) -> "_Rows":
        return _Rows(self._samples, input_format, self._keep)

    def _of_case(self, values: Floats) -> Floats:
        """Each row's own value, or for an outcome its decision's."""
        pairs = list(zip(self.digests(), values.tolist(), strict=True))
        score_of = {digest: score for digest, score in pairs if digest != NO_ID and score == score}
        return np.array([score_of.get(digest, score) for digest, score in pairs])

    def of_monitor(self, findings: Findings) -> "_Rows":
        """Where decisions name their monitor, the rows of the one that the config is for."""
        names = ["" if is_blank(cell) else str(cell).strip() for cell in self.cells("monitor")]
        counts = Counter(filter(None, names))
        if not counts:
            return self
        reason = 'The commonest value of "monitor" in the samples.'
        name = findings.monitor.setdefault("name", Finding(counts.most_common(1)[0][0], reason))
        if others := [other for other in counts if other != name.value][:10]:
            findings.notes.append(
                f"Events also name {', '.join(map(shown, others))}. Each needs a [[monitor]] "
                "table of its own, which `init --name` drafts."
            )
        return _Rows(self._samples, self.format, [one in ("", name.value) for one in names])

    def decisions(self) -> Batch:
        """The eligible decisions. A label of 1 only says that the case has an outcome."""
        rows = list(
            zip(self.digests(), (cell is not None for cell in self.outcomes()), strict=True)
        )
        closed = {digest for digest, labelled in rows if labelled and digest != NO_ID}
        columns: dict[str, Cells] = {
            "label": [1 if labelled or digest in closed else None for digest, labelled in rows],
            "score": self.numbers("score").tolist(),
            "propensity": self.numbers("propensity").tolist(),
        }
        columns |= {key: self._flags(key) for key in _FLAGS}
        table = RawTable(columns, np.arange(len(rows)))
        batch = Assembler(InputFormat(), frozenset()).batch(table, "row")
        return batch[batch.eligible]


def _decimals(
    samples: Sequence[FileSample],
    baseline: FileSample | None,
    given: InputFormat,
    findings: Findings,
) -> None:
    """One mark for all, unless the files differ. Then each source gets its own."""
    marks = {
        str(sample.path): finding
        for sample in (*samples, *filter(None, [baseline]))
        if (
            finding := decimal_setting(
                {key: sample.cells(given.fields.names(key)) for key in NUMBERS}, given
            )
        )
    }
    sure = {path: finding for path, finding in marks.items() if not finding.is_question}
    values = {finding.value for finding in sure.values()}
    if len(sure) < len(marks):
        findings.input["decimal"] = next(one for one in marks.values() if one.is_question)
    elif values == {","}:
        findings.input["decimal"] = next(iter(sure.values()))
    else:
        findings.source_decimals = {path: finding.value for path, finding in sure.items()}


def _flag_words(cells: Cells, given: InputFormat) -> dict[str, Finding]:
    said = {1: list(listed(given.true_values)), 0: list(listed(given.false_values))}
    covered = {*USUAL, *map(value_key, said[0] + said[1])}
    words = [word for word in words_in(cells) if value_key(word) not in covered]
    found = {}
    for key, meaning in (("true_values", 1), ("false_values", 0)):
        if new := [word for word in words if flag_meaning(word, given) == meaning]:
            found[key] = Finding(said[meaning] + new, "Guessed from the words.")
    if left := [word for word in words if flag_meaning(word, given) is None]:
        found[UNDECIDED] = Finding.question(
            "In accepted, explored or eligible, does each of these belong in true_values or "
            "false_values? (--true-value, --false-value)",
            left[:30],
        )
    return found


def _labels(events: _Rows, baseline: _Rows | None, findings: Findings) -> None:
    cells, scores, given = events.cells("label"), events.case_scores(), events.format.labels
    if untaken := not_taken_up(cells):
        lacking = baseline and not not_taken_up(baseline.cells("label"))
        findings.notes.append(
            f"{shown(untaken[0])} is an outcome, and belongs with the harmless label; figures are "
            "then for each application."
            + (" The baseline must include such cases too, and has none." if lacking else "")
        )
    words, accepted, column = events.outcomes(), events.case_accepted(), events.label_column()
    accept = findings.monitor["accept"]
    hints = Hints(column, None if accept.is_question else accept.value)
    if copies_the_decision(words, scores, accepted):
        doubt = f"{shown(column)} equals the decision in every case, so it looks like a prediction."
        if (chosen := findings.fields.get("label")) and not chosen.reason:
            findings.notes.append(doubt)
        else:
            ask = f"{doubt} Which column holds the real outcome? (--field label=NAME)"
            findings.fields["label"] = Finding.question(ask)
    if not listed(events.format.true_values):
        name, flags = events.format.fields.names("accepted")[:1], events.cells("accepted")
        if question := doubt_about_decision("".join(name), flags, words, accepted):
            findings.input[UNDECIDED] = question
    scores = np.where(could_be_seen(words, scores, accepted, findings.monitor), scores, np.nan)
    silence = findings.monitor.get("missing_label")
    heard = [USUAL.get(value_key(word)) for word in words_in(words)]
    if heard == [1]:
        # A list of bad cases alone: the other accepted cases stand for the other outcome.
        decisions = events.decisions()
        seen = could_be_seen(
            [None] * len(decisions), decisions.score, decisions.accepted, findings.monitor
        )
        silent = decisions.score[seen & (decisions.label == ABSENT)]
        cells, scores = cells + ["0"] * len(silent), np.concatenate([scores, silent])
        if len(silent) and not silence:
            findings.notes.append(
                f"Every outcome in {shown(column)} is the same. If only such cases are listed, as "
                "with chargebacks, set missing_label to the other label, and maturity."
            )
    if baseline:
        own = baseline.cells("label"), baseline.numbers("score")
        ours, theirs = ({value_key(word) for word in words_in(c)} for c in (cells, own[0]))
        said = {value_key(word) for word in (*listed(given.one), *listed(given.zero))}
        if ours and not ours & theirs and not theirs & said:
            findings.baseline_labels = guess_labels(
                *own, LabelValues(), Hints(baseline.label_column(), hints.accept)
            )
        else:
            cells, scores = cells + own[0], np.concatenate([scores, own[1]])
    findings.labels = guess_labels(cells, scores, given, hints)
    if silence and not listed(given.one):
        question = doubt_about_silence(silence.value, words, findings.labels, column)
        findings.monitor["missing_label"] = question or silence


def _without_codes(rows: _Rows, findings: Findings) -> _Rows:
    scores = rows.numbers("score")
    if codes := [] if "no_score" in findings.input else score_codes(scores):
        findings.input["no_score"] = Finding(
            [int(code) for code in codes],
            f"A guess, so check it: {int(np.isin(scores, codes).sum()):,} cases have such a "
            "number, far from all other scores. They count as having no score, and are left out.",
        )
        return rows.reading(msgspec.structs.replace(rows.format, no_score=tuple(codes)))
    for code in score_codes(scores, gap=0.1):
        if np.count_nonzero(scores == code) > 2:
            findings.notes.append(
                f"The score {code:.0f} lies apart from the others. If it means that there is no "
                f"score, list it in no_score (--no-score {code:.0f})."
            )
    return rows


def _notes(decisions: Batch, rows: _Rows, findings: Findings) -> list[str]:
    notes = []
    policy = findings.monitor
    if not (policy["threshold"].is_question or policy["accept"].is_question):
        taken = (decisions.score >= policy["threshold"].value) == (
            policy["accept"].value == "above"
        )
        waiting = int(np.count_nonzero(taken & (decisions.label == ABSENT)))
        if waiting and "maturity" not in policy:
            notes.append(
                f"{waiting:,} of the {int(taken.sum()):,} accepted cases in the samples have no "
                "label, and count as the worst case. If outcomes take time, set maturity; if "
                "silence is an outcome, set missing_label too."
            )
    is_outcome = np.isnan(rows.numbers("score")) & ~np.array(
        [is_blank(cell) for cell in rows.cells("label")], np.bool_
    )
    if is_outcome.any() and np.isnan(rows.case_scores()[is_outcome]).all() and len(decisions):
        notes.append(
            "No outcome in the samples shares an id with a decision. Check the id column "
            "(--field id=NAME, once for each name)."
        )
    return notes
