"""Lines that name their monitor, so that pasting them in the wrong place changes no other."""

from collections.abc import Sequence
from typing import Any

from cfstream.convert import quoted
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.settings import UNNAMED

_KEY = "for_monitor"


def delivered(tables: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The [[monitor]] tables, with each dated policy under the monitor that it names."""
    names = [table.get("name", UNNAMED) for table in tables]

    def place_of(name: object) -> int:
        # A plan that was made from flags does not know what the one monitor is called.
        if name == UNNAMED and len(names) == 1:
            return 0
        if name not in names:
            known = ", ".join(map(quoted, names))
            raise CfstreamError(f"{_KEY} = {quoted(name)} names no monitor. There is {known}")
        return names.index(name)

    found = [dict(table) for table in tables]
    moved: list[tuple[int, dict[str, Any]]] = []
    for place, table in enumerate(found):
        if _KEY in table and place_of(name := table.pop(_KEY)) != place:
            raise CfstreamError(
                f"the lines with {_KEY} = {quoted(name)} are in the table of "
                f"{quoted(names[place])}: move them to their own [[monitor]] table"
            )
        if not isinstance(changes := table.get("policy"), list):
            continue
        table["policy"] = []
        for change in changes:
            if isinstance(change, dict) and _KEY in change:
                change = dict(change)
                if (owner := place_of(change.pop(_KEY))) != place:
                    moved.append((owner, change))
                    continue
            table["policy"].append(change)
    for owner, change in moved:
        # Anything but a list is refused when the table is read.
        if isinstance(changes := found[owner].setdefault("policy", []), list):
            changes.append(change)
    return found
