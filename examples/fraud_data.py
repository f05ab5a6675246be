"""Made-up files for docs/guides/fraud.md: `python examples/fraud_data.py FOLDER`.

A filter blocks payments with a risk of 0.5 and up, but lets a random 10% of those through. Fraud
shows as a chargeback within 60 days, and nothing at all is heard of an honest payment.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from cfstream import Policy

POLICY = Policy(threshold=0.5, accept="below", epsilon=0.1, salt="keep this secret")
START = datetime(2025, 1, 1, tzinfo=UTC)
DAYS = 180
FIRST_QUARTER = 90
PAYMENTS = 120_000
GAIN, LOSS = 0.03, 1.0


def main(folder: Path) -> None:
    random = np.random.default_rng(5)
    folder.mkdir(parents=True, exist_ok=True)
    risks = random.beta(0.15, 1.8, PAYMENTS).round(4)
    frauds = random.random(PAYMENTS) < risks**1.5
    amounts = random.lognormal(3.6 + 0.4 * frauds, 1.0).round(2)
    end = START + timedelta(DAYS)
    with (
        (folder / "payments.jsonl").open("w") as payments,
        (folder / "chargebacks.jsonl").open("w") as chargebacks,
    ):
        for number, risk in enumerate(risks.tolist()):
            case = f"pay_{number:07}"
            created = START + timedelta(seconds=number * DAYS * 86400 // PAYMENTS)
            decision = POLICY.decide(case, risk)
            payment = {
                "payment_id": case,
                "created_at": created.isoformat(),
                "amount": float(amounts[number]),
                "model": {"risk": risk},
                "action": "allow" if decision["accepted"] else "block",
                "holdout": decision["explored"],
                "propensity": decision["propensity"],
            }
            print(json.dumps(payment), file=payments)
            reported = created + timedelta(days=int(random.integers(3, 60)))
            if frauds[number] and decision["accepted"] and reported < end:
                chargeback = {
                    "payment_id": case,
                    "reported_at": reported.isoformat(),
                    "fraud": True,
                }
                print(json.dumps(chargeback), file=chargebacks)
    blocked = risks >= POLICY.threshold
    print(
        f"The truth: error rate {np.mean(blocked != frauds):.1%}, "
        f"precision {frauds[blocked].mean():.1%}, recall {blocked[frauds].mean():.1%}."
    )
    earned = amounts * np.where(frauds, -LOSS, GAIN)
    months = (np.arange(PAYMENTS) * DAYS // PAYMENTS) < FIRST_QUARTER
    change = -earned[months & ~blocked & (risks >= 0.1)].sum()
    print(f"In the first quarter, blocking from a risk of 0.1 would have earned {change:,.0f}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
