"""The lines of TOML that put a planned policy into a monitor's config."""

import json
from collections.abc import Sequence

from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from cfstream.monitor.setup.settings import Settings
from cfstream.planning.start import PlanStart
from cfstream.policy import Policy, Tier
from cfstream.times import format_moment

RELOAD = "reload cfstream: send it SIGHUP"
_SERVING = "# Serving must draw by this policy (cfstream.Policy) and log `explored`,"


def config_lines(origin: PlanStart, policy: Policy) -> str | None:
    """None if nothing changes, or if the change needs a date and the plan has none."""
    rule, settings = OrientedPolicy.of(policy), origin.settings
    if rule == OrientedPolicy.of(origin.policy):
        return None
    switches = [f"{name} = false" for name in origin.given_up(rule.edge, rule.epsilon)]
    if not (origin.running and origin.timed):
        lines = addressed(settings.name, "any epsilon, explore_limit or tiers")
        when = f"and at that moment {RELOAD}" if origin.running else "from the first case on"
        return _joined([*lines, *_exploration(policy), *switches, _SERVING, f"# {when}."])
    if origin.start is None:
        return None
    return dated_lines(settings, policy, origin.start, switches)


def addressed(monitor: str, replaced: str) -> list[str]:
    """The opening of lines for a monitor's own table. In another's, the config is refused."""
    return [
        f"# In this monitor's [[monitor]] table, in place of {replaced}, and of any for_monitor.",
        _named(monitor),
    ]


def _named(monitor: str) -> str:
    return f"for_monitor = {json.dumps(monitor, ensure_ascii=False)}"


def dated_lines(settings: Settings, policy: Policy, moment: float, switches: Sequence[str]) -> str:
    start = format_moment(moment).removesuffix("T00:00:00Z")
    place, last = "at the end of the config", settings.timeline()[-1]
    if last.start >= moment:
        if last.policy == policy and last.start == moment and not switches:
            return _joined(
                ["# The config has this policy already.", _SERVING, f"# from {start} (UTC) on."]
            )
        place += f", in place of those from {start} on"
    lines = [*addressed(settings.name, "these keys"), *switches] if switches else []
    lines += [f"# Add {place}, and {RELOAD}.", _SERVING, f"# from {start} (UTC) on."]
    lines += ["[[monitor.policy]]", _named(settings.name), f'from = "{start}"']
    return _joined([*lines, *_exploration(policy)])


def _exploration(policy: Policy) -> list[str]:
    cap = _pairs(max_exposure=policy.max_exposure)
    if not policy.tiers:
        return _pairs(epsilon=policy.epsilon, explore_limit=policy.explore_limit) + cap
    tables = [_inline(tier) for tier in policy.tiers]
    if any(tier.by_amount for tier in policy.tiers):
        return ["tiers = [", *(f"  {table}," for table in tables), "]", *cap]
    return [f"tiers = [{', '.join(tables)}]", *cap]


def _inline(tier: Tier) -> str:
    pairs = _pairs(limit=tier.limit, epsilon=tier.epsilon)
    if tier.by_amount:
        pairs.append(f"by_amount = {[list(step) for step in tier.by_amount]}")
    return f"{{ {', '.join(pairs)} }}"


def _pairs(**values: float | None) -> list[str]:
    return [f"{key} = {float(value)!r}" for key, value in values.items() if value is not None]


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(lines) + "\n"
