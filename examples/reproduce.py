"""Redraw the figures and the table of both papers, which reproduce.md sets beside the originals.

    python examples/reproduce.py --out figures --adult FOLDER

It needs `pip install "cfstream[examples]"`.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import reproduce_callers as callers
import reproduce_cdf as cdf
import reproduce_risk as risk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("figures"), help="the folder to write")
    parser.add_argument("--adult", type=Path, help="the Adult data's folder, for Figure 5")
    parser.add_argument("--seeds", type=int, default=200, help="for the spread of each result")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be 1 or more")
    population = risk.adult(options.adult) if options.adult else risk.stand_in()
    options.out.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})

    drawings = {
        "figure1": cdf.figure1,
        "figure2": cdf.figure2,
        "figure3": lambda: cdf.figure3(options.seeds),
        "figure4": lambda: cdf.figure4(options.seeds),
        "figure5": lambda: risk.figure5(population),
        "figure6": risk.figure6,
        "figure7": lambda: cdf.figure7(options.seeds),
        "callers-figure1": callers.figure1,
    }
    for name, draw in drawings.items():
        print(f"\n{name}.png")
        figure = draw()
        figure.savefig(options.out / f"{name}.png", dpi=110)
        plt.close(figure)
    tables = {
        "callers-table1": callers.table1(),
        "callers-intervals": callers.intervals(options.seeds),
    }
    for name, table in tables.items():
        (options.out / f"{name}.md").write_text(table, encoding="utf-8")
        print(f"\n{name}.md\n{table}", end="")


if __name__ == "__main__":
    main()
