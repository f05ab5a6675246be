"""A policy's JSON file, in place of the keys that it holds."""

from pathlib import Path
from typing import Any, Final

from cfstream.convert import as_toml
from cfstream.errors import CfstreamError, placed
from cfstream.policy import Policy, PolicyRecord
from cfstream.stream.small_files import decode_text

POLICY_FILE: Final = "policy_file"


def with_policy_files(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A [[monitor]] table, with its own file and those of its dated policies read."""
    table = _expanded(table, folder)
    if not isinstance(changes := table.get("policy"), list):
        return table
    accept = {"accept": table.get("accept", "above")}
    dated = []
    for change in changes:
        if isinstance(change, dict) and POLICY_FILE in change:
            read = _expanded(accept | change, folder)
            dated.append({k: v for k, v in read.items() if k != "accept" or k in change})
        else:
            dated.append(change)
    return table | {"policy": dated}


def _expanded(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    if POLICY_FILE not in table:
        return table
    rest = dict(table)
    name = rest.pop(POLICY_FILE)
    if not isinstance(name, str) or not name or "\0" in name:
        raise CfstreamError(f"{POLICY_FILE} must be a path in quotes")
    path = folder / (Path.home() / name[2:] if name.startswith("~/") else name)
    with placed(POLICY_FILE):
        text = decode_text(path)
    with placed(f"{POLICY_FILE} {path}"):
        policy = Policy.from_json(text)
    held: dict[str, Any] = as_toml(PolicyRecord.of(policy))
    for key in PolicyRecord.__struct_fields__:
        if key in rest and rest[key] != held.get(key):
            raise CfstreamError(f"{key} differs from that of {POLICY_FILE} {path}: give only one")
    return rest | held
