"""Four months of cases whose share of label 1 jumps in the third."""

import csv
from pathlib import Path

import numpy as np

MONTHS = ["2024-01", "2024-02", "2024-03", "2024-04"]
POLICY = ["--threshold", "0.5", "--epsilon", "0.3"]


def dated_cases(per_month=400):
    rng, rows = np.random.default_rng(0), []
    for month, level in zip(MONTHS, (0.3, 0.3, 1.0, 1.0), strict=True):
        for day in np.sort(rng.integers(1, 29, per_month)):
            score = round(float(rng.random()), 3)
            label, shop = int(rng.random() < level * score), "ab"[rng.integers(2)]
            rows.append({"time": f"{month}-{day:02}", "score": score, "label": label, "shop": shop})
    return rows


def censored(rows, epsilon=0.3):
    rng = np.random.default_rng(1)
    for row in rows:
        explored = row["score"] < 0.5 and rng.random() < epsilon
        seen = explored or row["score"] >= 0.5
        yield row | {"explored": int(explored), "label": row["label"] if seen else None}


def write(path, rows):
    rows = list(rows)
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return str(path)
