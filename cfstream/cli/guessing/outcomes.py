"""Whether the label column holds outcomes, and in which rows."""

from collections.abc import Mapping

import numpy as np

from cfstream.arrays import Bools, Floats, Ternary
from cfstream.cli.guessing import vocabulary
from cfstream.cli.guessing.columns import words_in
from cfstream.cli.guessing.findings import Finding
from cfstream.events.batch import ABSENT
from cfstream.stream.decoding.choices import USUAL
from cfstream.stream.decoding.table import Cells, shown
from cfstream.stream.formats import listed, value_key

_TOO_MANY_FOR_CHANCE = 15


def could_be_seen(
    words: Cells, scores: Floats, accepted: Ternary, policy: Mapping[str, Finding]
) -> Bools:
    """False for declined cases, which have no outcome whatever their label says."""
    seen: Bools = accepted != 0
    if not (policy["threshold"].is_question or policy["accept"].is_question):
        beyond = (scores < policy["threshold"].value) == (policy["accept"].value == "above")
        beyond &= accepted == ABSENT
        # Exploration and backtests label that side too, but not nearly all with one word.
        counts = words_in([words[row] for row in np.flatnonzero(beyond)])
        if max(counts.values(), default=0) >= 0.95 * counts.total():
            seen &= ~beyond
    return seen


def copies_the_decision(words: Cells, scores: Floats, accepted: Ternary) -> bool:
    """Whether a cut-off, or the decision, sets the two labels apart without exception."""
    counts = words_in(words)
    if len(counts) != 2 or min(counts.values()) < _TOO_MANY_FOR_CHANCE:
        return False
    keys = {cell: value_key(cell) for cell in set(words)}
    sides = [np.array([keys[cell] == value_key(word) for cell in words]) for word in counts]
    for values in (scores, np.where(accepted == ABSENT, np.nan, accepted)):
        first, second = (values[side & ~np.isnan(values)] for side in sides)
        if min(len(first), len(second)) >= _TOO_MANY_FOR_CHANCE and (
            first.max() < second.min() or second.max() < first.min()
        ):
            return True
    return False


def doubt_about_decision(
    column: str, flags: Cells, words: Cells, accepted: Ternary
) -> Finding | None:
    """A question, if a code of 0 or 1 would make the cases with both outcomes the declined ones."""
    codes = words_in(flags)
    is_a_code = all(word[:1].isdigit() for word in codes)
    if not is_a_code or not vocabulary.words_of(column) & vocabulary.ANY_DECISION:
        return None
    taken, declined = (
        words_in([words[row] for row in np.flatnonzero(accepted == side)]) for side in (1, 0)
    )
    if len(taken) > 1 or len(declined) < 2 or np.sum(accepted == 1) < _TOO_MANY_FOR_CHANCE:
        return None
    return Finding.question(
        f"Only the cases with 0 in {shown(column)} have both outcomes, so 1 may mean declined. "
        "Which of these means accepted, and which does not? (--true-value, --false-value)",
        sorted(codes),
    )


def doubt_about_silence(
    missing_label: int, words: Cells, labels: Mapping[str, Finding], column: str
) -> Finding | None:
    """A question, if `missing_label` would give silence the only label heard, or the bad one."""
    meant = listed(labels[str(missing_label)].value) if str(missing_label) in labels else ()
    heard = {value_key(word) for word in words_in(words)}
    is_good = vocabulary.names_a_good_outcome(column)
    for word in map(value_key, meant):
        is_bad = vocabulary.plain_word(word) in vocabulary.BAD or (
            is_good is not None and USUAL.get(word) == int(not is_good)
        )
        is_turned = is_good is None and USUAL.get(word) == 1 - missing_label
        if word in heard and (is_bad or is_turned or len(heard) == 1):
            return Finding.question(
                f"Label {missing_label} is {shown(word)} in {shown(column)}. Should a case of "
                f"which nothing is heard count as that? If not, say {1 - missing_label}. "
                "(--missing-label, with --label-value)"
            )
    return None
