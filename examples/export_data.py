"""Write export.csv: six months of made-up loans, from a lender that has never explored."""

import random
from pathlib import Path

rng = random.Random(0)
lines = ["id,time,score,amount,label\n"]
for case in range(30_000):
    month, score = 1 + case // 5000, round(rng.betavariate(3, 1.4), 4)
    day = f"2025-{month:02}-{1 + case % 5000 // 179:02}"
    repaid = rng.random() < score * (1 - 0.03 * max(0, month - 3))
    label = int(repaid) if score >= 0.7 else ""
    lines.append(f"{case},{day},{score},{rng.randint(5, 15) * 100},{label}\n")

path, text = Path("export.csv"), "".join(lines)
if path.exists() and path.read_text(errors="replace") != text:
    raise SystemExit(f"{path} exists already, and is not this example's: move it first")
path.write_text(text)
