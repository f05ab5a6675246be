"""Who is accepted, and who may be explored."""

import hashlib
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import pairwise
from typing import Any, Literal, Self, TypeAlias

import msgspec
import numpy as np

from cfstream.arrays import one_as_written
from cfstream.errors import CfstreamError
from cfstream.events.ids import id_text

Direction: TypeAlias = Literal["above", "below"]


_NO_SALT = (
    "This policy explores without a salt, so anyone who knows a case's id can foresee its coin. "
    "Give it a secret one, as salt=..."
)


class Tier(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    repr_omit_defaults=True,
):
    """Scores from the tier before, or the threshold, out to `limit`, and their chance.

    Each pair of `by_amount` is an amount, and the chance that replaces `epsilon` over it.

    >>> Tier(limit=0.3, epsilon=0.5)
    Tier(limit=0.3, epsilon=0.5)
    """

    limit: float | None = None
    epsilon: float
    by_amount: tuple[tuple[float, float], ...] = ()

    def chance(self, amount: float) -> float:
        """A case without an amount has none, where it matters."""
        if self.by_amount and not amount >= 0:
            return 0.0
        return next((p for over, p in reversed(self.by_amount) if amount > over), self.epsilon)


class PolicyRecord(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A policy as JSON. Its keys are those of a [[monitor]] table."""

    threshold: float
    accept: Direction = "above"
    epsilon: float = 0.0
    explore_limit: float | None = None
    tiers: tuple[Tier, ...] = ()
    max_exposure: float | None = None

    @classmethod
    def of(cls, policy: object) -> Self:
        """From a `Policy`, or anything else that has these fields."""
        return cls(**{name: getattr(policy, name) for name in cls.__struct_fields__})

    def policy(self, salt: str | bytes = "") -> "Policy":
        return Policy(**msgspec.structs.asdict(self), salt=salt)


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
    max_exposure: float | None = None
    """The most that may be lent to one cohort's explored cases."""
    salt: str | bytes = field(default="", repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tiers", tuple(map(_plain_tier, self.tiers)))
        for name in ("threshold", "epsilon", "explore_limit", "max_exposure"):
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
        if self.max_exposure is not None and not 0 <= self.max_exposure < math.inf:
            raise CfstreamError(f"max_exposure must be 0 or more, not {self.max_exposure}")
        self._check_tiers()

    @classmethod
    def from_json(cls, text: str | bytes | Mapping[str, Any], *, salt: str | bytes = "") -> Self:
        """From what `to_json`, a plan or the daemon gives. The object may be parsed already.

        >>> Policy.from_json('{"threshold": 0.5, "epsilon": 0.2}', salt="a secret").epsilon
        0.2
        """
        try:
            if isinstance(text, str | bytes):
                plain = text.encode() if isinstance(text, str) else text
                record = msgspec.json.decode(plain.removeprefix(b"\xef\xbb\xbf"), type=PolicyRecord)
            else:
                record = msgspec.convert(text, PolicyRecord)
        except (msgspec.DecodeError, UnicodeError) as error:
            hint = '. Of a plan, give only "recommended.policy"' * ("`forecast`" in str(error))
            raise CfstreamError(f"this is not a policy: {error}{hint}") from None
        return cls(**msgspec.structs.asdict(record), salt=salt)

    def to_json(self) -> str:
        """All but the salt."""
        return msgspec.json.encode(PolicyRecord.of(self)).decode()

    def decide(
        self,
        id: str | int,
        score: float,
        *,
        amount: float | None = None,
        exposure: float | None = None,
    ) -> Decision:
        """Accept, explore or decline one case. `propensity` is its chance of being accepted.

        `amount` is what the case asks for. Under `max_exposure`, `exposure` is what its cohort's
        explored cases have been lent so far.
        """
        score = one_as_written(_number("score", score))
        if not math.isfinite(score):
            raise CfstreamError(f"score must be a finite number, not {score}")
        if self._within(score, self.threshold):
            return Decision(accepted=True, explored=False, propensity=1.0)
        chance = self._chance(score, amount, exposure)
        if not self.salt and 0 < chance < 1:
            warnings.warn(_NO_SALT, stacklevel=2)
        explored = self._coin(id) < chance
        return Decision(accepted=explored, explored=explored, propensity=chance)

    def _chance(self, score: float, amount: float | None, exposure: float | None) -> float:
        tier = next((one for one in all_tiers(self) if self._within(score, one.limit)), None)
        if tier is None:
            return 0.0
        if not tier.by_amount and self.max_exposure is None:
            return float(tier.epsilon)
        if amount is None:
            raise CfstreamError("this policy goes by amount: give amount=, or NaN if there is none")
        amount = _number("amount", amount)
        if self.max_exposure is not None:
            if exposure is None:
                raise CfstreamError(
                    "this policy has a max_exposure: give exposure=, the amount lent so far to "
                    "this cohort's explored cases"
                )
            if not 0 <= amount <= self.max_exposure - _number("exposure", exposure):
                return 0.0
        return float(tier.chance(amount))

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
            _check_by_amount(tier)
            if math.isinf(inner):
                raise CfstreamError("only the last tier may be without a limit")
            limit = outward * math.inf if tier.limit is None else tier.limit
            if not outward * (limit - inner) > 0:
                raise CfstreamError(
                    f"{name} ({limit}) must lie {side} {inner_name} ({inner}), "
                    f'since accept is "{self.accept}"'
                )
            inner, inner_name = limit, "the limit before it"


def _check_by_amount(tier: Tier) -> None:
    amounts = [over for over, _ in tier.by_amount]
    if not all(0 <= low < high for low, high in pairwise([*amounts, math.inf])):
        raise CfstreamError(f"by_amount's amounts must rise from 0 or more, not {amounts!r:.80}")
    for _, chance in tier.by_amount:
        if not 0 <= chance <= 1:
            raise CfstreamError(f"a chance in by_amount must lie between 0 and 1, not {chance}")


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise CfstreamError(f"{name} must be one number, not {value!r:.40}") from None


def _plain_tier(tier: Tier) -> Tier:
    try:
        steps = tuple((_plain(float(over)), _plain(float(p))) for over, p in tier.by_amount)
    except (TypeError, ValueError):
        raise CfstreamError("by_amount takes pairs of an amount and a chance") from None
    return Tier(limit=_plain(tier.limit), epsilon=_plain(tier.epsilon), by_amount=steps)


def _plain(number: Any) -> Any:
    """As the monitor will have it. numpy would compare a float32 in its own precision."""
    if isinstance(number, float | np.floating):
        return one_as_written(float(number))
    return int(number) if isinstance(number, np.integer) else number


def all_tiers(policy: Policy) -> Sequence[Tier]:
    """The policy's exploration from the threshold outward, however it was spelled."""
    if policy.epsilon == 0 or policy.explore_limit == policy.threshold:
        return policy.tiers
    return (Tier(limit=policy.explore_limit, epsilon=policy.epsilon),)


def least_chance(tier: Tier) -> float:
    """Among the amounts that have any."""
    return min([tier.epsilon, *(chance for _, chance in tier.by_amount if chance)])
