"""Other ways to monitor the same JSON Lines: python benchmarks/rivals.py NAME EVENTS BASELINE

Each prints the events that it read in a second of CPU time, with its imports left out. Evidently
and NannyML run in environments of their own, so nothing is imported until it is needed.
"""

import json
import sys
import time
from itertools import islice
from pathlib import Path

MOST_EVENTS = 1_000_000
"""A sorted list slows down as it grows, so stopping here flatters the loop."""


def river_loop():
    from prometheus_client import CollectorRegistry, Counter
    from river import drift, metrics
    from sortedcontainers import SortedList

    def run(events, _baseline):
        matrix, adwin = metrics.ConfusionMatrix(), drift.ADWIN()
        scores = {0: SortedList(), 1: SortedList()}
        arrivals = Counter("arrivals", "Arrivals.", ["region"], registry=CollectorRegistry())
        read = 0
        with events.open() as lines:
            for line in islice(lines, MOST_EVENTS):
                event = json.loads(line)
                read += 1
                score, label = event["score"], event["label"]
                arrivals.labels("disclosed" if score >= 0.5 else "declined").inc()
                adwin.update(score)
                if label is not None:
                    matrix.update(label, int(score >= 0.5))
                    scores[label].add(score)
        return read

    return run


def msgspec_alone():
    import msgspec

    class Event(msgspec.Struct, gc=False):
        score: float
        label: int | None
        explored: bool

    def run(events, _baseline):
        decoder, read = msgspec.json.Decoder(Event), 0
        with events.open("rb") as file:
            while chunk := file.read(1 << 20) + file.readline():
                read += len(decoder.decode_lines(chunk))
        return read

    return run


def _frames(events, baseline):
    import pandas as pd

    frames = pd.read_json(events, lines=True, nrows=MOST_EVENTS), pd.read_csv(baseline)
    return [frame.assign(prediction=(frame.score >= 0.5).astype(int)) for frame in frames]


def evidently_report():
    """Drift of the scores, and accuracy, precision and recall on the labelled cases."""
    import pandas  # noqa: F401 - imported here to keep it out of the timing
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.metrics import Accuracy, Precision, Recall, ValueDrift

    def run(events, baseline):
        current, reference = _frames(events, baseline)
        scores = DataDefinition(numerical_columns=["score"])
        Report([ValueDrift(column="score")]).run(
            *(Dataset.from_pandas(frame[["score"]], scores) for frame in (current, reference))
        )
        labelled = current.dropna()[["label", "prediction"]].astype(int)
        task = BinaryClassification(target="label", prediction_labels="prediction")
        dataset = Dataset.from_pandas(labelled, DataDefinition(classification=[task]))
        Report([Accuracy(), Precision(), Recall()]).run(dataset)
        return len(current)

    return run


def nannyml_estimate():
    """Drift of the scores, and its estimate of accuracy without labels."""
    import nannyml

    def run(events, baseline):
        current, reference = _frames(events, baseline)
        drift = nannyml.UnivariateDriftCalculator(
            column_names=["score"], continuous_methods=["kolmogorov_smirnov"], chunk_number=10
        )
        drift.fit(reference).calculate(current)
        estimator = nannyml.CBPE(
            y_pred_proba="score",
            y_pred="prediction",
            y_true="label",
            metrics=["accuracy"],
            problem_type="classification_binary",
            chunk_number=10,
        )
        estimator.fit(reference).estimate(current.drop(columns="label"))
        return len(current)

    return run


RIVALS = {
    "river": river_loop,
    "msgspec": msgspec_alone,
    "evidently": evidently_report,
    "nannyml": nannyml_estimate,
}

if __name__ == "__main__":
    job = RIVALS[sys.argv[1]]()
    start = time.process_time()
    count = job(Path(sys.argv[2]), Path(sys.argv[3]))
    print(count / (time.process_time() - start))
