"""Who is accepted, and who may be explored."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from cfstream.arrays import one_as_written
from cfstream.errors import CfstreamError
from cfstream.events.ids import id_text

Direction: TypeAlias = Literal["above", "below"]


class Tier(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Scores from the tier before, or the threshold, out to `limit`, explored with one chance.

    >>> Tier(limit=0.3, epsilon=0.5)
    Tier(limit=0.3, epsilon=0.5)
    """

    limit: float | None = None
    epsilon: float


class Decision(dict[str, bool | float]):
    """The fields to log with a case: a plain mapping, whose items are attributes too.

    >>> decision = Policy(threshold=0.5).decide("case-1", 0.7)
    >>> {"id": "case-1", "score": 0.7, **decision}
    {'id': 'case-1', 'score': 0.7, 'accepted': True, 'explored': False, 'propensity': 1.0}
    >>> decision.accepted
    True
    """

    @property
    def accepted(self) -> bool:
        return bool(self["accepted"])

    @property
    def explored(self) -> bool:
        return bool(self["explored"])

    @property
    def propensity(self) -> float:
        return float(self["propensity"])


@dataclass(frozen=True)
class Policy:
    """A threshold, and the exploration beyond it, for the serving side.

    The coin is a keyed hash of the case's id, so a retry gets the same answer. Keep `salt` secret
    wherever applicants can influence their id.

    >>> policy = Policy(threshold=0.5, epsilon=0.2, explore_limit=0.1, salt="a secret")
    >>> policy.decide("case-1", 0.3) == policy.decide("case-1", 0.3)
    True
    >>> policy.decide("case-1", 0.05)
    {'accepted': False, 'explored': False, 'propensity': 0.0}
    """

    threshold: float
    _: KW_ONLY
    epsilon: float = 0.0
    explore_limit: float | None = None
    accept: Direction = "above"
    tiers: Sequence[Tier] = ()
    salt: str | bytes = field(default="", repr=False, compare=False)

    def __post_init__(self) -> None:
        tiers = (Tier(limit=_plain(one.limit), epsilon=_plain(one.epsilon)) for one in self.tiers)
        object.__setattr__(self, "tiers", tuple(tiers))
        for name in ("threshold", "epsilon", "explore_limit"):
            object.__setattr__(self, name, _plain(getattr(self, name)))
        if self.accept not in ("above", "below"):
            raise CfstreamError(f'accept must be "above" or "below", not {self.accept!r}')
        if not math.isfinite(self.threshold):
            raise CfstreamError(f"threshold must be a finite number, not {self.threshold}")
        if not 0 <= self.epsilon <= 1:
            raise CfstreamError(f"epsilon is a chance between 0 and 1, not {self.epsilon}")
        if self.explore_limit is not None and self.epsilon == 0:
            raise CfstreamError(
                "explore_limit needs a positive epsilon: the chance that a case is explored"
            )
        if self.tiers and self.epsilon:
            raise CfstreamError("give either tiers, or epsilon and explore_limit, but not both")
        self._check_tiers()

    def decide(self, id: str | int, score: float) -> Decision:
        """Accept, explore or decline one case. `propensity` is its chance of being accepted."""
        try:
            score = one_as_written(float(score))
        except (TypeError, ValueError):
            raise CfstreamError(f"score must be one number, not {score!r:.40}") from None
        if not math.isfinite(score):
            raise CfstreamError(f"score must be a finite number, not {score}")
        if self._within(score, self.threshold):
            return Decision(accepted=True, explored=False, propensity=1.0)
        chances = (tier.epsilon for tier in all_tiers(self) if self._within(score, tier.limit))
        chance = float(next(chances, 0.0))
        explored = self._coin(id) < chance
        return Decision(accepted=explored, explored=explored, propensity=chance)

    def _within(self, score: float, limit: float | None) -> bool:
        return limit is None or (score >= limit if self.accept == "above" else score < limit)

    def _coin(self, id: str | int) -> float:
        text = "" if id is None else id_text(id)
        if not text:
            raise CfstreamError("a case needs an id: the exploration coin is drawn from it")
        salt = self.salt.encode() if isinstance(self.salt, str) else self.salt
        key = hashlib.blake2b(salt).digest()
        drawn = hashlib.blake2b(text.encode(), key=key, digest_size=6, person=b"cfstream.explore")
        return int.from_bytes(drawn.digest()) / 2**48

    def _check_tiers(self) -> None:
        name = "a tier's limit" if self.tiers else "explore_limit"
        side = "below" if self.accept == "above" else "above"
        outward = -1 if self.accept == "above" else 1
        inner, inner_name = self.threshold, "the threshold"
        for tier in all_tiers(self):
            if not 0 < tier.epsilon <= 1:
                raise CfstreamError(f"a tier's epsilon must lie in (0, 1], not {tier.epsilon}")
            if math.isinf(inner):
                raise CfstreamError("only the last tier may be without a limit")
            limit = outward * math.inf if tier.limit is None else tier.limit
            if not outward * (limit - inner) > 0:
                raise CfstreamError(
                    f"{name} ({limit}) must lie {side} {inner_name} ({inner}), "
                    f'since accept is "{self.accept}"'
                )
            inner, inner_name = limit, "the limit before it"


def _plain(number: Any) -> Any:
    """As the monitor will have it. numpy would compare a float32 in its own precision."""
    return one_as_written(float(number)) if isinstance(number, float | np.floating) else number


def all_tiers(policy: Policy) -> Sequence[Tier]:
    """The policy's exploration from the threshold outward, however it was spelled."""
    if policy.epsilon == 0 or policy.explore_limit == policy.threshold:
        return policy.tiers
    return (Tier(limit=policy.explore_limit, epsilon=policy.epsilon),)
