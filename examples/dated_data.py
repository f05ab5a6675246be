"""Write dated.csv: six months of made-up loans, in which repayment worsens from April on."""

import csv
import random
from pathlib import Path

from cfstream import Policy

policy = Policy(threshold=0.5, epsilon=0.2, salt="an example")
rng = random.Random(0)

with Path("dated.csv").open("w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file)
    writer.writerow(["id", "time", "score", "channel", "explored", "label"])
    for case in range(18_000):
        month, score = 1 + case // 3000, round(rng.betavariate(3, 2), 4)
        day = f"2025-{month:02}-{1 + case % 3000 // 108:02}"
        repaid = rng.random() < score * (1 - 0.1 * max(0, month - 3))
        decision = policy.decide(case, score)
        label = int(repaid) if decision.accepted else ""
        channel = rng.choice(["web", "branch"])
        writer.writerow([case, day, score, channel, int(decision.explored), label])
