"""Reading a baseline. Leaving out a bad row could bias it, so one bad row refuses the file."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence

import msgspec
import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import ABSENT, Batch, Categories
from cfstream.interfaces import spelt
from cfstream.monitor.setup.baseline import Baseline
from cfstream.stream.decoding.columnar.decoder import ColumnDecoder
from cfstream.stream.decoding.columnar.frames import read_frame
from cfstream.stream.decoding.table import shown
from cfstream.stream.files import read_events
from cfstream.stream.formats import FIELDS, InputFormat
from cfstream.stream.sql.query import Query

_READ = ("score", "label", "eligible", "amount")


def read_baseline(
    path: str | os.PathLike[str] | Query,
    input_format: InputFormat,
    attributes: Collection[str] = (),
) -> Baseline:
    """The eligible rows of a file in which every one has a score and a label."""
    return _baseline(path, input_format, attributes, lambda own: read_events(path, own, attributes))


def frame_baseline(
    frame: object, input_format: InputFormat, attributes: Collection[str]
) -> Baseline:
    def read(own: InputFormat) -> Iterable[Batch]:
        return (
            batch for batch, _ in read_frame(frame, ColumnDecoder(own, attributes), "frame row")
        )

    return _baseline("frame", input_format, attributes, read)


def _baseline(
    path: str | os.PathLike[str] | Query,
    input_format: InputFormat,
    attributes: Collection[str],
    read: Callable[[InputFormat], Iterable[Batch]],
) -> Baseline:
    unread = {field: "" for field in FIELDS if field not in _READ}
    fields = msgspec.structs.replace(input_format.fields, **unread)
    input_format = msgspec.structs.replace(input_format, fields=fields)
    batches, first_fault, faults = [], "", 0
    try:
        for batch in read(input_format):
            eligible = batch[batch.eligible]
            unlabelled = eligible.place[eligible.label == ABSENT]
            faults += len(batch.rejections) + len(unlabelled)
            if batch.rejections:
                first_fault = first_fault or str(batch.rejections[0])
            elif len(unlabelled) and not first_fault:
                first_fault = f"{batch.origin} {unlabelled[0]}: {_NO_LABEL}"
            batches.append(eligible)
    except CfstreamError as error:
        raise CfstreamError(f"baseline {error}") from None
    if first_fault.endswith(_NO_LABEL) and all((batch.label == ABSENT).all() for batch in batches):
        names = " or ".join(map(shown, fields.names("label")))
        raise CfstreamError(
            f"baseline {path}: no row has a label in {names or 'any field'}; "
            f"name its column with {spelt('field', 'label')}"
        )
    if faults:
        others = f" ({faults:,} rows in all are at fault)" if faults > 1 else ""
        raise CfstreamError(f"baseline {first_fault}{others}")
    if not sum(map(len, batches)):
        raise CfstreamError(f"baseline {path}: there is no eligible row with a score and a label")
    return _joined(batches, attributes)


_NO_LABEL = (
    "there is no label. A baseline must be fully labelled, and dropping the unlabelled rows "
    "would bias it; if you have no such sample, leave the baseline out"
)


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
