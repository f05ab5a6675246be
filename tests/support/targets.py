"""Months of accepted cases whose bad rate is known."""

BAD_RATE = {"figure": "bad_rate_accepted", "at_most": 0.1}


def month(number, bad, count=100, **fields):
    common = {"score": 0.9, "time": f"2024-{number:02}-15T00:00:00Z"}
    return [common | {"label": int(case >= bad)} | fields for case in range(count)]
