"""The adviser's child process: one question on standard input, one answer on standard output."""

import os
import pickle
import sys


def main() -> None:
    os.nice(5)
    from cfstream.planning.advice import advise
    from cfstream.planning.cohorts.planner import plan_or_reason
    from cfstream.planning.start import PlanStart

    origin, asked = pickle.load(sys.stdin.buffer)
    is_of_eta = isinstance(origin, PlanStart)
    answer = advise(origin, asked) if is_of_eta else plan_or_reason(origin, *asked)
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
