"""Made-up baseline.csv and events.csv for the planning guide: `python examples/first_data.py`."""

from pathlib import Path

import numpy as np

THRESHOLD = 0.5


def applicants(random: np.random.Generator, count: int) -> list[tuple[float, int]]:
    """Each one's score, which is the chance of repaying, and whether they would."""
    scores = random.beta(0.6, 1.8, count).round(4)
    repays = (random.random(count) < scores).astype(int)
    return list(zip(scores.tolist(), repays.tolist(), strict=True))


def main() -> None:
    random = np.random.default_rng(0)
    baseline = [f"{score},{label}\n" for score, label in applicants(random, 1000)]
    events = [
        f"{id},{score},{label if score >= THRESHOLD else ''}\n"
        for id, (score, label) in enumerate(applicants(random, 20_000), start=1)
    ]
    for name, text in (
        ("baseline.csv", "".join(["score,label\n", *baseline])),
        ("events.csv", "".join(["id,score,label\n", *events])),
    ):
        path = Path(name)
        if path.exists() and path.read_text(errors="replace") != text:
            raise SystemExit(f"{name} exists already, and is not this example's: move it first")
        path.write_text(text)
        print(f"Wrote {name}")


if __name__ == "__main__":
    main()
