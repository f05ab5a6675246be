"""Which column names a case, and which joins the outcomes to their decisions."""

import re
from collections.abc import Sequence

import numpy as np

from cfstream.arrays import Digests
from cfstream.cli.guessing import vocabulary
from cfstream.cli.guessing.findings import Finding
from cfstream.cli.guessing.sample import FileSample
from cfstream.events.batch import NO_ID
from cfstream.stream.decoding.doubts import is_row_number, repeats_with_its_score
from cfstream.stream.decoding.identifiers import read_ids
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import shown
from cfstream.stream.formats import name_key

# A column with fewer distinct values than this share of its rows names a branch or a product.
_CASES_PER_ROW = 0.02
_FEW_SCORES = 20
# Names that mark an id only if its rows also repeat their score.
_FAINT_ID = re.compile(
    r"loan|account|contract|agreement|vertrag|konto|dossier|.*(id|no|nr|num|number|nummer)",
    re.IGNORECASE,
)


def joining_id(
    samples: Sequence[FileSample], score: tuple[str, ...], taken: set[str], guessed: list[str]
) -> Finding | None:
    """A better id than the one that names alone suggest, where outcomes are in another file."""
    decisions = next((sample for sample in samples if sample.named(score)), None)
    if decisions is None:
        return None
    keys = {name: _digests(decisions, name) for name in _candidates(decisions, taken)}
    keys = {name: ids for name, ids in keys.items() if len(np.unique(ids)) >= 0.9 * len(decisions)}
    pairs = []
    for outcomes in (sample for sample in samples if not sample.named(score)):
        ranked = []
        for theirs in _candidates(outcomes, taken):
            ids, is_counter = _digests(outcomes, theirs), is_row_number(outcomes.columns[theirs])
            if len(np.unique(ids)) < _CASES_PER_ROW * len(outcomes) or len(set(ids)) < 2:
                continue
            for ours, known in keys.items():
                if (share := float(np.isin(ids, known).mean())) >= 0.5:
                    is_alike = name_key(ours) == name_key(theirs)
                    # Beside another column that matches, a bare "id" is the table's own key.
                    merit = not is_counter, round(share, 1), name_key(theirs) != "id", is_alike
                    is_telling = bool(vocabulary.words_of(theirs) & vocabulary.CASE)
                    ranked.append(((*merit, is_telling, ours in guessed), theirs, ours))
        if ranked:
            pairs.append((outcomes, *max(ranked, key=lambda pair: pair[0])[1:]))
    names = list(dict.fromkeys([*(pair[1] for pair in pairs), *(pair[2] for pair in pairs)]))
    for order in (names, names[::-1]):
        if set(order) == set(guessed) and order == guessed:
            return None
        if order and all(
            outcomes.named(tuple(order))[0] == theirs and decisions.named(tuple(order))[0] == ours
            for outcomes, theirs, ours in pairs
        ):
            reason = (
                f"The outcomes' {shown(pairs[0][1])} matches the decisions' {shown(pairs[0][2])}."
            )
            return Finding(order[0] if len(order) == 1 else order, reason)
    if not names:
        return None
    return Finding.question(
        f"The outcomes' {shown(pairs[0][1])} matches the decisions' {shown(pairs[0][2])}, but one "
        "file has both names. Give the case's id one name in every file. (--field id=NAME)"
    )


def repeating_id(
    samples: Sequence[FileSample], score: tuple[str, ...], taken: set[str], guessed: list[str]
) -> Finding | None:
    """A question, if a column that looks like an id would be left out because it repeats."""
    for sample in (sample for sample in samples if sample.named(score)):
        scores = read_numbers(sample.cells(score), None)[0]
        has_id = bool(sample.named(tuple(guessed)))
        if has_id and len(samples) > 1:
            continue
        named = _candidates(sample, taken)
        free = (name for name in sample.columns if name_key(name) not in taken)
        for name in dict.fromkeys([*named, *filter(_FAINT_ID.fullmatch, free)]):
            ids = _digests(sample, name)
            cases = len(np.unique(ids))
            if name not in named and (has_id or cases < _CASES_PER_ROW * len(ids)):
                continue
            if name in guessed or cases >= 0.999 * len(ids) or cases < 2:
                continue
            is_telling = vocabulary.words_of(name) & vocabulary.NAMES["id"][0]
            may_be_cases = is_telling and not has_id and cases >= _CASES_PER_ROW * len(ids)
            again = repeats_with_its_score(sample.columns[name], scores)
            # Where there are few scores, as with grades, any column repeats with them.
            if may_be_cases or (again and (name in named or len(np.unique(scores)) > _FEW_SCORES)):
                return Finding.question(
                    f"The column {shown(name)} repeats: {len(ids):,} rows have {cases:,} values. "
                    "Cases that share an id count once. Is it the id of a case? "
                    f'(--field id={shown(name)} if so, or else --field id="")'
                )
    return None


def _candidates(sample: FileSample, taken: set[str]) -> list[str]:
    marks = frozenset().union(*vocabulary.NAMES["id"])
    free = (name for name in sample.columns if name_key(name) not in taken)
    return [name for name in free if vocabulary.words_of(name) & marks]


def _digests(sample: FileSample, name: str) -> Digests:
    digests = read_ids(sample.columns[name], sample.is_csv)[0]
    present: Digests = digests[digests != NO_ID]
    return present
