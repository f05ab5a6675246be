"""Made-up files for docs/guides/lender.md: `python examples/lender_data.py FOLDER`.

A lender approves scorecard points of 620 and up. The files are spelled as a spreadsheet and a
loan system would save them. Since the applicants are simulated, the true error rate is known.
"""

import csv
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

CUT_OFF = 620
FIRST_DAY = date(2024, 1, 1)
DAYS = 540
PERFORMANCE_DAYS = 180
APPLICATIONS = 30_000
PILOT = 8_000
GAIN, LOSS = 0.08, 0.6


def applicants(random: np.random.Generator, count: int) -> tuple[list[int], list[str]]:
    """Each one's points, and what would come of an offer."""
    points = random.normal(650, 55, count).round().clip(300, 850).astype(int)
    repays = random.random(count) < 1 / (1 + np.exp(-(points - 590) / 28))
    outcomes = np.where(repays, "Fully Paid", "Charged Off")
    return points.tolist(), np.where(random.random(count) < 0.1, "Not taken up", outcomes).tolist()


def save(path: Path, rows: list[list[object]], separator: str = ",") -> None:
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def main(folder: Path) -> None:
    random = np.random.default_rng(620)
    folder.mkdir(parents=True, exist_ok=True)
    applications: list[list[object]] = [
        ["Personal loans: all applications"],
        [],
        [
            "Application No",
            "Application Date",
            "Scorecard Points",
            "Eligible",
            "Decision",
            "Amount",
        ],
    ]
    loans: list[list[object]] = [["application_no", "status_date", "loan_status"]]
    mistakes, stricter = [], 0.0
    for number, (points, status) in enumerate(zip(*applicants(random, APPLICATIONS), strict=True)):
        case, day = f"PL-{number:06}", number * DAYS // APPLICATIONS
        eligible = random.random() > 0.04
        approved = eligible and points >= CUT_OFF
        applied = f"{FIRST_DAY + timedelta(day):%d/%m/%Y}"
        amount = f"{random.integers(100_000, 2_000_000) / 100:.2f}".replace(".", ",")
        decision = "Approved" if approved else "Declined"
        applications.append([case, applied, points, "Yes" if eligible else "No", decision, amount])
        if eligible:
            mistakes.append(approved == (status == "Charged Off"))
        if not approved:
            continue
        if points < 650 and FIRST_DAY + timedelta(day) < date(2024, 12, 1):
            stricter += float(amount.replace(",", ".")) * (
                LOSS if status == "Charged Off" else -GAIN
            )
        # A default shows early. A good loan is known to be good only at the end of the period.
        waits = {"Not taken up": 14, "Charged Off": int(random.integers(90, PERFORMANCE_DAYS))}
        known = day + waits.get(status, PERFORMANCE_DAYS)
        if known >= DAYS:
            known, status = DAYS - 1, "Current"
        loans.append([case, FIRST_DAY + timedelta(known), status])

    pilot = map(list, zip(*applicants(random, PILOT), strict=True))
    save(folder / "applications.csv", applications, ";")
    save(folder / "loans.csv", loans)
    save(folder / "pilot.csv", [["Scorecard Points", "loan_status"], *pilot])
    print(f"The true error rate among eligible applicants is {np.mean(mistakes):.1%}.")
    print(f"Up to November 2024, a cut-off of 650 would have earned {stricter:,.0f}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
