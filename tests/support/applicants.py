"""A small lender's events and baseline, for the daemon's tests and the benchmarks."""

import numpy as np

START = 1_700_000_000
DAY = 86_400


def applicants(rng, count, digits=4):
    score = np.round(rng.beta(2, 2, count), digits)
    return score, (rng.random(count) < score).astype(int)


def write_baseline(folder, count=400, seed=0):
    rows = zip(*applicants(np.random.default_rng(seed), count), strict=True)
    (folder / "baseline.csv").write_text("score,label\n" + "".join(f"{s},{y}\n" for s, y in rows))


def decisions(count, seed=1, epsilon=0.0, ids=True):
    """Under a threshold of 0.5, with the label inline wherever the case is accepted."""
    rng = np.random.default_rng(seed)
    events = []
    for index, (score, label) in enumerate(zip(*applicants(rng, count), strict=True)):
        explored = bool(score < 0.5 and rng.random() < epsilon)
        event = {"score": float(score), "explored": explored, "region": f"r{index % 3}"}
        if score >= 0.5 or explored:
            event["label"] = int(label)
        events.append(event | ({"id": f"case-{seed}-{index}"} if ids else {}))
    return events


def with_late_outcomes(events, days=100):
    """Spread over time, with each label as an event of its own, up to five days later."""
    rng = np.random.default_rng(0)
    timed = []
    for index, event in enumerate(events):
        time = START + index * days * DAY // len(events)
        timed.append({key: event[key] for key in event if key != "label"} | {"time": time})
        if "label" in event:
            delay = int(rng.integers(5 * DAY))
            timed.append({"id": event["id"], "label": event["label"], "time": time + delay})
    return sorted(timed, key=lambda event: event["time"])


def counts_and_bounds(snapshot):
    """What must not depend on batches, restarts or the planner's timing."""
    keys = ("name", "segment", "window", "arrivals", "outcomes", "labels", "error_rate", "rates")
    return [{key: monitor[key] for key in keys} for monitor in snapshot["monitors"]]
