"""Signs in the first rows of a file that a column is not what it is taken for."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from cfstream.arrays import Floats
from cfstream.interfaces import spelt
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import Cells, is_blank, shown
from cfstream.stream.formats import InputFormat, listed

_ID_NAME = re.compile(r"(?i:.*[\s_.-](id|uuid))|.*[a-z](Id|ID)")
_CODE = re.compile(r"-\d+|9{2,}\d?|9\d{3,}")
_MOST_CODES = 10


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def doubts(
    columns: Mapping[str, Cells], other_ids: Mapping[str, Cells], input_format: InputFormat
) -> Iterator[str]:
    """`other_ids` are the columns that are named like an id and are not read."""
    scores = read_numbers(columns.get("score", []), input_format.decimal)[0]
    if codes := score_codes(scores[~np.isin(scores, listed(input_format.no_score))]):
        yield (
            f"the score {codes[0]:.0f} lies far from all others. If it means that there is no "
            f"score, list it in {spelt('no_score', round(codes[0]))}"
        )
    if input_format.fields.id is not None:
        return
    for name, cells in other_ids.items():
        if "id" not in columns and (again := repeats_with_its_score(cells, scores)):
            yield (
                f"{again:,} rows repeat an earlier {shown(name)} and its score, and each counts as "
                f"a case. If that column names the case, say so ({spelt('field', 'id')})"
            )
            return
        if "score" not in columns and is_row_number(columns.get("id", [])):
            yield (
                f'outcomes are joined on "id", which looks like the row number. If {shown(name)} '
                f"names the case, say so ({spelt('field', 'id')})"
            )
            return


def score_codes(scores: Floats, gap: float = 0.5) -> list[float]:
    """Numbers such as 9999 or −1 that lie apart from the other scores by `gap` of their range."""
    values = np.unique(scores[np.isfinite(scores)])

    def like_codes(ends: list[float], neighbour: float) -> bool:
        return all(
            code.is_integer()
            and (_CODE.fullmatch(f"{code:.0f}") or 0 <= code < 10 < neighbour / 10)
            for code in ends
        )

    codes: list[float] = []
    for _ in range(2):  # A huge code at one end hides a small one at the other.
        for count in range(min(_MOST_CODES, len(values) - _MOST_CODES), 0, -1):
            for ends, rest in (
                (values[-count:], values[:-count]),
                (values[:count], values[count:]),
            ):
                apart = max(ends[0] - rest[-1], rest[0] - ends[-1])
                if apart > gap * (rest[-1] - rest[0]) and like_codes(ends.tolist(), rest[0]):
                    codes += ends.tolist()
        values = values[~np.isin(values, codes)]
    return sorted(set(codes))


def is_row_number(cells: Cells) -> bool:
    """Whether the ids count up by one, as a table's own key does."""
    numbers = read_numbers(cells, None)[0]
    return len(numbers) > 2 and numbers[0] <= 1 and bool((np.diff(numbers) == 1).all())


def repeats_with_its_score(cells: Cells, scores: Floats) -> int:
    """How many scored rows repeat an id, if nearly all of them also repeat its score."""
    pairs = [
        (cell, score)
        for cell, score in zip(cells, scores.tolist(), strict=False)
        if score == score and not is_blank(cell)
    ]
    again = len(pairs) - len({cell for cell, _ in pairs})
    return again if len(pairs) - len(set(pairs)) >= 0.9 * again else 0
