"""Which of a team's words is label 1. By definition, it is the one with the higher scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Floats
from cfstream.cli.guessing import vocabulary
from cfstream.cli.guessing.columns import words_in
from cfstream.cli.guessing.findings import Finding
from cfstream.monitor.setup.baseline import ranking
from cfstream.stream.decoding.choices import USUAL
from cfstream.stream.decoding.table import Cells, shown
from cfstream.stream.formats import UNDECIDED, LabelValues, listed, name_key, value_key

# Standard errors by which one word's scores must outrank the other's.
_CLEARLY = 3.0
_FAINTLY = 1.5
_MOST_WORDS = 30
_FLAGS = "(--label-value 1=WORD, 0=WORD or unknown=WORD)"


@dataclass(frozen=True, slots=True)
class Hints:
    """What is known of the labels besides their scores."""

    column: str = "label"
    accept: str | None = None

    def higher_is_true(self) -> bool | None:
        """The accepted side has the good outcome, so its name tells which way the scores run."""
        is_good = vocabulary.names_a_good_outcome(self.column)
        return None if None in (is_good, self.accept) else is_good == (self.accept == "above")


def unknown_words(cells: Cells, given: LabelValues) -> list[str]:
    said = {value_key(word) for word in (*listed(given.one), *listed(given.zero))}
    words = [word for word in words_in(cells) if value_key(word) not in said]
    return [*listed(given.unknown), *_among(words, vocabulary.OPEN)]


def guess_labels(
    cells: Cells, scores: Floats, given: LabelValues, hints: Hints
) -> dict[str, Finding]:
    """The keys of [input.labels]. A score is NaN where it is unknown or its label means nothing."""
    said = {"1": listed(given.one), "0": listed(given.zero), "unknown": listed(given.unknown)}
    found = {key: Finding(list(words)) for key, words in said.items() if words}
    covered = {value_key(word) for words in said.values() for word in words}
    words = [word for word, _ in words_in(cells).most_common() if value_key(word) not in covered]

    if unknown := _among(words, vocabulary.OPEN):
        reason = "Guessed from the words: these cases have no outcome, or none yet."
        found["unknown"] = Finding([*said["unknown"], *unknown], reason)
        words = [word for word in words if word not in unknown]
    if said["1"]:
        left = [word for word in words if value_key(word) not in USUAL]
    else:
        first, second = _sides(words)
        left = [word for word in words if word not in first + second]
        found = _oriented(first, second, cells, scores, hints) | found
    if left:
        ask = f"Is each of these label 1, label 0 or unknown? {_FLAGS}"
        earlier = found.pop(UNDECIDED, Finding([], ask))
        found[UNDECIDED] = Finding.question(earlier.reason, [*earlier.value, *left][:_MOST_WORDS])
    return found


def not_taken_up(cells: Cells) -> list[str]:
    return _among(list(words_in(cells)), vocabulary.NOT_TAKEN_UP)


def _among(words: Sequence[str], known: frozenset[str]) -> list[str]:
    return [word for word in words if vocabulary.plain_word(value_key(word)) in known]


def _sides(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words for the two outcomes, without saying which is label 1."""
    true, false = ([w for w in words if USUAL.get(value_key(w)) == code] for code in (1, 0))
    good, bad = _among(words, vocabulary.GOOD), _among(words, vocabulary.BAD)
    if good and bad:
        return good + _among(words, vocabulary.NOT_TAKEN_UP), bad
    if (true and false) or len(true + false) == len(words):
        return true, false
    if len(words) == 2 and not _among(words, vocabulary.NOT_TAKEN_UP):
        return [words[0]], [words[1]]
    return [], []


def _oriented(
    first: list[str], second: list[str], cells: Cells, scores: Floats, hints: Hints
) -> dict[str, Finding]:
    if not first and not second:
        return {}
    keys = {cell: value_key(cell) for cell in set(cells)}

    def scores_of(words: list[str]) -> Floats:
        wanted = set(map(value_key, words))
        chosen = scores[np.array([keys[cell] in wanted for cell in cells], np.bool_)]
        return chosen[np.isfinite(chosen)]

    ranked = scores_of(first), scores_of(second)
    auc, sureness = ranking(*ranked)
    as_usual = all(USUAL.get(value_key(word)) == 1 for word in first) and all(
        USUAL.get(value_key(word)) == 0 for word in second
    )
    expected = hints.higher_is_true() if as_usual else None
    if hints.accept and _among(first, vocabulary.GOOD):
        expected = hints.accept == "above"

    def question(why: str) -> dict[str, Finding]:
        ask = f"{why}Which outcome does a HIGHER score make more likely? That is label 1. {_FLAGS}"
        return {UNDECIDED: Finding.question(ask, first + second)}

    if _overlap_sureness(*ranked) * math.copysign(1, sureness) < -_FAINTLY and abs(sureness) > 1:
        return question("The scores at one end all have one label, as if it had been filled in. ")
    if expected is not None and (-sureness if expected else sureness) > _FAINTLY:
        return question(
            f"Going by {shown(hints.column)}, the accepted side seems to have the worse outcomes. "
        )
    is_ours = expected is None and name_key(hints.column) == "label"
    if as_usual and (sureness >= _CLEARLY or ((expected or is_ours) and sureness > -_FAINTLY)):
        evidence = f"agree (AUC {auc:.2f})" if sureness >= _CLEARLY else "cannot confirm it"
        reason = (
            "Taken as they stand. A higher score must make label 1 more likely, "
            f"and the samples {evidence}."
        )
        return {"1": Finding(first or ["1"], reason), "0": Finding(second or ["0"])}
    if abs(sureness) < (_CLEARLY if expected is None else _FAINTLY):
        return question("")
    ones, zeros = (first, second) if auc > 0.5 else (second, first)
    reason = (
        f"Label 1 is the outcome that goes with higher scores, and in the samples that is "
        f"{shown(ones[0])} (AUC {max(auc, 1 - auc):.2f})."
    )
    return {"1": Finding(ones, reason), "0": Finding(zeros, "The other outcome.")}


def _overlap_sureness(first: Floats, second: Floats) -> float:
    """The z-score among the scores at which both outcomes occur."""
    if not len(first) or not len(second):
        return 0.0
    low, high = max(first.min(), second.min()), min(first.max(), second.max())
    return ranking(*(scores[(scores >= low) & (scores <= high)] for scores in (first, second)))[1]
