"""An engine under random events, reloads and crashes, against a plain model of each case."""

import math
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from cfstream.errors import CfstreamError
from cfstream.events.ids import digest_ids
from cfstream.monitor.counting.segments import segment_code
from cfstream.monitor.engine import Engine
from cfstream.monitor.joining import case_table
from cfstream.monitor.joining.case_kinds import (
    IMMATURE,
    LABEL_MASK,
    ROLE_MASK,
    ROLE_SHIFT,
    UNKNOWN,
    ChosenBy,
)
from cfstream.times import format_moment
from tests.support.cases import DAY, START, batch_of, engine_of, figures, normal, served, spec_of

pytestmark = pytest.mark.slow

SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.9)


def moment(day):
    return format_moment(START + day * DAY)


class Model:
    def __init__(self, settings):
        self.settings, self.as_of = settings, -math.inf
        self.decisions, self.labels = {}, {}

    def take(self, event):
        if "score" in event:
            self.decisions.setdefault(event["id"], []).append(event)
        if "label" in event:
            on_decision = "score" in event
            offer = event["time"] - on_decision, on_decision, event["label"]
            self.labels[event["id"]] = max(offer, self.labels.get(event["id"], offer))

    def case(self, decisions):
        """These decisions leave nothing out, so no repeat fills anything in."""
        sign = 1 if self.settings["accept"] == "above" else -1
        first = min(decisions, key=lambda e: (e["time"], sign * e["score"]))
        tied = [e for e in decisions if e["time"] == first["time"]]
        earliest = [e for e in tied if e["score"] == first["score"]]
        coins = {e["explored"] for e in earliest}
        declined = any(not e["explored"] and not e["accepted"] for e in tied)
        return first | {
            "in_doubt": 1 in coins and (0 in coins or declined),
            "accepted": max(e["accepted"] for e in decisions),
            "eligible": all(e["eligible"] for e in decisions),
            "group": min((e["group"] for e in earliest), key=segment_code),
        }

    def counts(self, keep=lambda case, mature: True):
        settings, found = self.settings, Counter()
        above = settings["accept"] == "above"
        for id, decisions in self.decisions.items():
            case = self.case(decisions)
            mature = case["time"] <= self.as_of - self.days("maturity") or not settings["maturity"]
            restarted = moment(case["time"]) < (settings["restart"] or "")
            if not case["eligible"] or restarted or not keep(case, mature):
                continue
            begun = [p for p in settings["policy"] if p["from"] <= moment(case["time"])]
            policy = [settings, *begun][-1]
            disclosed = (case["score"] >= policy["threshold"]) == above
            tossed = not disclosed and policy["epsilon"] > 0
            chosen = disclosed or (tossed and case["explored"])
            roles = (
                (ChosenBy.DECLINED, ChosenBy.CHOSEN)
                if chosen
                else (ChosenBy.PASSED, ChosenBy.OVERRIDE)
            )
            role = ChosenBy.IN_DOUBT if tossed and case["in_doubt"] else roles[case["accepted"]]
            label = self.labels[id][-1] ^ (not above) if id in self.labels else UNKNOWN
            score = case["score"] if above else -case["score"]
            rule = policy["threshold"], policy["epsilon"]
            found[rule, score, role, label, mature] += 1
        return found

    def in_window(self, case, mature):
        end = self.as_of - self.days("maturity")
        return mature and end - self.days("window") < case["time"] <= end

    def days(self, name):
        return int((self.settings[name] or "0d")[:-1])


def counted(state, read):
    found = Counter()
    for period, (_, policy) in enumerate(state.counts.timeline.periods):
        cells = read(period)
        assert (cells.count > 0).all()
        for score, kind, count in zip(cells.last, cells.kind, cells.count, strict=True):
            role, rule = (kind & ROLE_MASK) >> ROLE_SHIFT, (policy.threshold, policy.epsilon)
            found[rule, score, role, kind & LABEL_MASK, not kind & IMMATURE] += count
    return found


def compare(engine, model):
    state = engine._states["default"]
    counts = state.counts
    assert counted(state, counts.cells) == model.counts()
    for code in counts.tracked.segment_keys():
        name = counts.tracked.name(code).value
        expected = model.counts(lambda case, _, name=name: case["group"] == name)
        assert counted(state, lambda period, code=code: counts.cells(period, code)) == expected
    if model.settings["window"] and model.as_of > -math.inf:
        assert counted(state, counts.window_cells) == model.counts(model.in_window)
    for period, time_blocks in counts.blocks_by_period.items():
        assert time_blocks.kinds.min() >= 0
        assert (time_blocks.kinds.sum(axis=0) == counts.cells(period).totals).all()
    assert state.problems.unmatched == len(model.labels.keys() - model.decisions.keys())
    assert len(state.cases) == len(model.labels.keys() | model.decisions.keys())


def random_event(rng):
    id, time = rng.randrange(150), rng.randrange(40)
    if rng.random() < 0.4:
        return {"id": id, "time": time, "label": rng.randrange(2)}
    return {
        "id": id,
        "time": time,
        "score": rng.choice(SCORES),
        "explored": rng.randrange(2),
        "accepted": rng.randrange(2),
        "eligible": rng.random() < 0.9,
        "group": rng.choice("abcd"),
    } | ({"label": rng.randrange(2)} if rng.random() < 0.3 else {})


def random_change(rng):
    policies = [
        {"from": moment(day), "threshold": rng.choice(SCORES), "epsilon": rng.choice([0.0, 0.3])}
        for day in sorted(rng.sample(range(40), rng.randrange(4)))
    ]
    choices = {
        "policy": policies,
        "maturity": rng.choice([None, "3d", "10d"]),
        "window": rng.choice([None, "5d", "20d"]),
        "restart": moment(rng.randrange(20)),
    }
    return dict(rng.sample(sorted(choices.items()), rng.choice([1, 1, 2])))


@pytest.mark.parametrize("seed", range(15))
def test_counts_follow_the_model(seed):
    rng = random.Random(seed)
    settings = {"threshold": 0.5, "epsilon": rng.choice([0.0, 0.2]), "policy": []}
    settings |= {"accept": rng.choice(["above", "below"]), "segment_by": "group"}
    settings |= {"maturity": None, "window": None, "restart": None}
    model, engine, log, history = Model(settings), Engine([spec_of(**settings)]), [], []
    case = {"time": 39, "score": 0.5, "explored": 0, "accepted": 1, "eligible": True}
    first = [case | {"id": group, "group": group} for group in "abcd"]
    engine.ingest(batch_of(*first))
    for event in first:
        model.take(event)
    history += first
    for _ in range(40):
        step = rng.random()
        if step < 0.45:
            events = []
            for _ in range(rng.choice([1, 5, 40])):
                events.append(random_event(rng))
                model.take(events[-1])
            engine.ingest(batch_of(*events))
            history += events
        elif step < 0.6:
            model.as_of = max(model.as_of, 0) + rng.randrange(8)
            engine.advance_to(START + model.as_of * DAY)
        elif step < 0.85:
            changed = model.settings | random_change(rng)
            try:
                engine.reconfigure([spec_of(**changed)])
                model.settings = changed
            except CfstreamError:
                pass
        else:
            log += engine.cases(changed_only=True)
            engine = Engine.restore(engine.specs, engine.dump(), log)
        compare(engine, model)

    if seed % 5 == 0:
        fresh = Engine(engine.specs)
        fresh.ingest(batch_of(*history))
        fresh.advance_to(START + model.as_of * DAY)
        assert figures(engine) == figures(fresh)


@pytest.mark.parametrize("seed", range(5))
def test_crashes_change_nothing_under_retention_and_without_ids(seed, monkeypatch):
    monkeypatch.setattr(case_table, "CHUNK", 64)
    monkeypatch.setattr(case_table, "_ZONE_BITS", 5)
    rng, population, size = np.random.default_rng(seed), normal(), 150
    settings = {
        "threshold": 1.5,
        "epsilon": 0.2,
        "maturity": "3d",
        "retention": "8d",
        "window": "5d",
    }
    calm, crashing, log = engine_of(**settings), engine_of(**settings), []
    for day in range(40):
        batch = served(
            population, rng, size, 0.2, time=START + DAY * (day + rng.uniform(-9, 1, size))
        )
        named = rng.random(size) < 0.7
        is_outcome = named & (batch.label >= 0) & (rng.random(size) < 0.6)
        digests = digest_ids(rng.integers(day * 40, day * 40 + 500, size).tolist())
        batch = replace(
            batch, digest=digests * named, score=np.where(is_outcome, np.nan, batch.score)
        )
        for engine in (calm, crashing):
            engine.ingest(batch)
            engine.advance()
        if (step := rng.random()) < 0.1:
            settings |= {
                "maturity": f"{rng.choice([1, 3, 6])}d",
                "retention": f"{rng.choice([7, 12])}d",
            }
            for engine in (calm, crashing):
                engine.reconfigure([spec_of(**settings)])
        elif step < 0.4:
            log += crashing.cases(changed_only=True)
            crashing = Engine.restore(crashing.specs, crashing.dump(), log)
        assert calm.open_cases == crashing.open_cases
    assert (figures(calm), calm.events) == (figures(crashing), crashing.events)
