"""A lender's logs, drawn from the built-in synthetic population."""

import json

import numpy as np

from cfstream.simulation.world import Population

NEW_YEAR = 1_735_689_600
DAY = 86_400
THRESHOLD = 0.5
REGIONS = {"North": 0.45, "South": 0.35, "Coast": 0.15, "Islands": 0.05}


class Lender:
    def __init__(self, seed=1):
        self._population = Population.synthetic("smooth")
        self._rng = np.random.default_rng(seed)

    def _cases(self, count):
        scores, labels = self._population.draw(self._rng, count)
        regions = self._rng.choice(list(REGIONS), count, p=list(REGIONS.values()))
        return zip(scores.round(5).tolist(), labels.tolist(), regions.tolist(), strict=True)

    def write_baseline(self, path, count=1000):
        rows = (f"{score},{label},{region}\n" for score, label, region in self._cases(count))
        path.write_text("score,label,region\n" + "".join(rows))

    def events(self, count, days=(0, 90), epsilon=0.0, limit=-np.inf):
        """Evenly spread over those days after New Year 2025."""
        times = np.linspace(*days, count, endpoint=False) * DAY + NEW_YEAR
        for (score, label, region), time in zip(self._cases(count), times.tolist(), strict=True):
            explored = limit <= score < THRESHOLD and self._rng.random() < epsilon
            seen = label if explored or score >= THRESHOLD else None
            yield {
                "score": score,
                "label": seen,
                "explored": explored,
                "region": region,
                "time": int(time),
            }

    def write_events(self, path, *arguments, **options):
        with path.open("a") as file:
            file.writelines(json.dumps(each) + "\n" for each in self.events(*arguments, **options))
