"""Reading a baseline. Leaving out a bad row could bias it, so one bad row refuses the file."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import ABSENT, Batch, Categories
from cfstream.interfaces import spelt
from cfstream.monitor.setup.baseline import Baseline
from cfstream.stream.decoding.columnar.decoder import ColumnDecoder
from cfstream.stream.decoding.columnar.frames import is_frame, read_frame
from cfstream.stream.decoding.table import shown
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat

_WHY_LABELS = (
    " A baseline must be fully labelled, and dropping the unlabelled rows would bias it; if you "
    "have no such sample, leave the baseline out"
)


def read_baseline(
    source: Any, input_format: InputFormat, attributes: Collection[str] = ()
) -> Baseline:
    """From a path, a query or a frame."""
    try:
        return read_labelled(source, input_format, attributes, _WHY_LABELS)
    except CfstreamError as error:
        raise CfstreamError(f"baseline {error}") from None


def read_labelled(
    source: Any, input_format: InputFormat, attributes: Collection[str] = (), why: str = ""
) -> Baseline:
    """The eligible rows, of which every one must have a score and a label."""
    own = input_format.only("score", "label", "eligible", "amount")
    name, read = source, read_events(source, own, attributes)
    if is_frame(source):
        decoder = ColumnDecoder(own, attributes)
        name, read = "frame", (batch for batch, _ in read_frame(source, decoder, "frame row"))
    batches, first_fault, faults, is_unlabelled = [], "", 0, False
    for batch in read:
        eligible = batch[batch.eligible]
        unlabelled = eligible.place[eligible.label == ABSENT]
        faults += len(batch.rejections) + len(unlabelled)
        if batch.rejections:
            first_fault = first_fault or str(batch.rejections[0])
        elif len(unlabelled) and not first_fault:
            first_fault = f"{batch.origin} {unlabelled[0]}: there is no label.{why}"
            is_unlabelled = True
        batches.append(eligible)
    if is_unlabelled and all((batch.label == ABSENT).all() for batch in batches):
        names = " or ".join(map(shown, own.fields.names("label")))
        raise CfstreamError(
            f"{name}: no row has a label in {names or 'any field'}; "
            f"name its column with {spelt('field', 'label')}"
        )
    if faults:
        raise CfstreamError(first_fault + f" ({faults:,} rows in all are at fault)" * (faults > 1))
    if not sum(map(len, batches)):
        raise CfstreamError(f"{name}: there is no eligible row with a score and a label")
    return _joined(batches, attributes)


def _joined(batches: Sequence[Batch], attributes: Collection[str]) -> Baseline:
    amount = np.concatenate([batch.amount for batch in batches])
    columns = {name: _concatenated([b.attributes[name] for b in batches]) for name in attributes}
    return Baseline(
        score=np.concatenate([batch.score for batch in batches]),
        label=np.concatenate([batch.label for batch in batches]),
        attributes={name: column for name, column in columns.items() if column.names},
        amount=None if np.isnan(amount).all() else amount,
    )


def _concatenated(parts: Sequence[Categories]) -> Categories:
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    code_of = {name: code for code, name in enumerate(names)}
    codes = [
        np.array([*map(code_of.__getitem__, part.names), ABSENT], np.int32)[part.codes]
        for part in parts
    ]
    return Categories(np.concatenate(codes), names)
