"""The adviser's child process: one question on standard input, one answer on standard output."""

import os
import pickle
import sys


def main() -> None:
    os.nice(5)
    from cfstream.planning.advice import advise

    pickle.dump(advise(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


if __name__ == "__main__":
    main()
