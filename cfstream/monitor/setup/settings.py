"""One monitor's settings: the keys of a [[monitor]] table and the flags of `replay`."""

import math
from collections.abc import Callable
from typing import Final, Literal, NamedTuple, TypeVar

import msgspec

from cfstream.convert import quoted
from cfstream.errors import CfstreamError, placed
from cfstream.monitor.setup.calendar import Calendar, zone_of
from cfstream.monitor.setup.kind import CENSORED, RETRAINED, SELF_SELECTED, MonitorKind
from cfstream.monitor.setup.target import CHANGES, GAPS, MOST_TARGETS, PROFITS, Target
from cfstream.policy import Direction, Policy, PolicyRecord, Tier
from cfstream.times import parse_duration, parse_moment
from cfstream.words import composed

UNNAMED: Final = "default"
MOST_POLICIES: Final = 10_000
MOST_SEGMENTS: Final = 10_000
MOST_SEGMENT_FIELDS: Final = 16
MOST_BANDS: Final = 100
LONGEST_NAME: Final = 200

_LONGEST_WORD = 40
_Parsed = TypeVar("_Parsed")


class PolicyChange(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The policy from a date on. What it leaves out stays as it was.

    Exploration is restated whole: `epsilon` without `explore_limit` is pure exploration.
    """

    start: str = msgspec.field(name="from")
    threshold: float | None = None
    epsilon: float | None = None
    explore_limit: float | None = None
    tiers: tuple[Tier, ...] = ()
    max_exposure: float | None = None

    def applied_to(self, before: Policy) -> Policy:
        restated = self.epsilon is not None or self.explore_limit is not None or self.tiers
        exploration = self if restated else before
        cap = exploration.max_exposure if self.max_exposure is None else self.max_exposure
        return Policy(
            before.threshold if self.threshold is None else self.threshold,
            epsilon=exploration.epsilon or 0.0,
            explore_limit=exploration.explore_limit,
            tiers=exploration.tiers,
            accept=before.accept,
            max_exposure=cap,
        )


class DatedPolicy(NamedTuple):
    start: float
    policy: Policy


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """See docs/reference/settings.md for what each one means."""

    name: str = UNNAMED
    threshold: float
    epsilon: float = 0.0
    explore_limit: float | None = None
    tiers: tuple[Tier, ...] = ()
    max_exposure: float | None = None
    accept: Direction = "above"
    policy: tuple[PolicyChange, ...] = ()
    target_eta: float | None = None
    target: tuple[Target, ...] = ()
    delta: float = 0.05
    method: Literal["certified", "theorem"] = "certified"
    feedback: Literal["censored", "self-selected"] = "censored"
    single_look: bool = False
    fixed_cutoffs: bool = False
    monotone: bool = False
    retrained: bool = False
    stratified_baseline: bool = False
    prevalence: float | None = None
    drift_tolerance: float = 0.0
    labels_complete: bool = False
    missing_label: Literal[0, 1] | None = None
    maturity: str | None = None
    window: str | None = None
    retention: str | None = None
    restart: str | None = None
    segment_by: str | tuple[str, ...] | None = None
    reference_group: dict[str, str] | None = None
    max_segments: int = 1000
    segment_alerts: bool = False
    sample: float = 1.0
    cohort: Literal["day", "week", "month", "quarter", "year", "none"] = "month"
    cohort_zone: str = "UTC"
    bands: tuple[float, ...] = ()
    reactive: bool = False
    good_name: str | None = None
    bad_name: str | None = None
    currency: str | None = None
    gain: float | None = None
    loss: float | None = None
    per_amount: bool | None = None
    audit_price: float | None = None
    cohort_budget: float | None = None
    challenger_threshold: float | Literal["same-rate"] | None = None
    review_band: tuple[float, float] | None = None
    verdict_labels: Literal["none", "sent", "declines"] = "none"
    censored_odds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        # As events' names are, so that an accent matches however it was saved.
        msgspec.structs.force_setattr(self, "name", composed(self.name))
        if groups := self.reference_group:
            groups = {field: composed(name) for field, name in groups.items()}
            msgspec.structs.force_setattr(self, "reference_group", groups)
        msgspec.structs.force_setattr(self, "bands", tuple(sorted(set(self.bands))))
        fields = tuple(dict.fromkeys(self.segment_fields))
        by = fields[0] if len(fields) == 1 else fields or None
        msgspec.structs.force_setattr(self, "segment_by", by)
        msgspec.structs.force_setattr(self, "target", tuple(dict.fromkeys(self.target)))
        self._check_ranges()
        self._check_segments()
        self._check_times()
        self._check_combinations()
        self._check_targets()
        self._check_policies()

    def timeline(self) -> list[DatedPolicy]:
        """Each policy with the time from which it holds. The first has always held."""
        timeline = [DatedPolicy(-math.inf, PolicyRecord.of(self).policy())]
        for change in self.policy:
            with placed(f"the policy from {change.start}"):
                start = parse_moment(change.start)
                if start <= timeline[-1].start:
                    raise CfstreamError("list the policies in order of time, each date once")
                timeline.append(DatedPolicy(start, change.applied_to(timeline[-1].policy)))
        return timeline

    @property
    def segment_fields(self) -> tuple[str, ...]:
        by = self.segment_by
        return (by,) if isinstance(by, str) else tuple(by or ())

    @property
    def maturity_seconds(self) -> float | None:
        return self._parsed("maturity", parse_duration)

    @property
    def window_seconds(self) -> float | None:
        return self._parsed("window", parse_duration)

    @property
    def retention_seconds(self) -> float | None:
        return self._parsed("retention", parse_duration)

    @property
    def restart_seconds(self) -> float | None:
        return self._parsed("restart", parse_moment)

    @property
    def calendar(self) -> Calendar | None:
        return None if self.cohort == "none" else Calendar(self.cohort, self.cohort_zone)

    @property
    def needs_time_for(self) -> str | None:
        """The first setting under which a decision needs a time."""
        timed = ("maturity", "window", "retention", "policy")
        return next((name for name in timed if getattr(self, name)), None)

    @property
    def kind(self) -> MonitorKind:
        if self.feedback == SELF_SELECTED.name:
            return SELF_SELECTED
        return RETRAINED if self.retrained else CENSORED

    def segment_of(self, target: Target) -> tuple[str, str] | None:
        """The field and the value that it names."""
        if not isinstance(target.segment, str):
            return None
        fields = self.segment_fields
        field, named, value = target.segment.partition("=")
        if named and field.strip() in fields:
            return field.strip(), value.strip()
        if named or len(fields) != 1:
            raise target.refusal(
                f"names the segment {quoted(target.segment)}: write it as field=value, with a "
                "field of segment_by"
            )
        return fields[0], target.segment

    def _check_targets(self) -> None:
        for target in self.target:
            if self.cohort == "none":
                raise target.refusal('needs cohorts, but cohort is "none"')
            if target.figure in PROFITS and self.loss is None:
                raise target.refusal("needs gain and loss")
            if target.figure in CHANGES and self.challenger_threshold is None:
                raise target.refusal("is about a challenger, and needs challenger_threshold")
            segment = self.segment_of(target)
            if segment and target.figure in (*CHANGES, "exploration_cost"):
                raise target.refusal("takes no segment")
            if (
                target.figure in GAPS
                and segment
                and segment in (self.reference_group or {}).items()
            ):
                raise target.refusal("names the reference group, which has no gaps")

    @property
    def reviews_accepted_side(self) -> bool:
        """Whether some threshold accepts a part of the review band."""
        if self.review_band is None:
            return False
        (low, high), cuts = self.review_band, [each.policy.threshold for each in self.timeline()]
        return high > min(cuts) if self.accept == "above" else low < max(cuts)

    def _parsed(self, name: str, parse: Callable[[str], _Parsed]) -> _Parsed | None:
        if (text := getattr(self, name)) is None:
            return None
        with placed(name):
            return parse(text)

    def _check_ranges(self) -> None:
        if not (self.name.strip() and self.name.isprintable() and len(self.name) <= LONGEST_NAME):
            raise CfstreamError(f"name must be 1 to {LONGEST_NAME} printable characters")
        for name in ("target_eta", "delta", "prevalence"):
            value = getattr(self, name)
            if value is not None and not 0 < value < 1:
                raise CfstreamError(f"{name} must lie between 0 and 1, as 0.05 does, not {value}")
        if self.delta < 1e-12:
            raise CfstreamError(f"delta must be at least 1e-12, not {self.delta}")
        if not 0 <= self.drift_tolerance < 0.5:
            raise CfstreamError(f"drift_tolerance must lie in [0, 0.5), not {self.drift_tolerance}")
        if not 0 < self.sample <= 1:
            raise CfstreamError(f"sample is a share in (0, 1], not {self.sample}")
        if not 1 <= self.max_segments <= MOST_SEGMENTS:
            raise CfstreamError(f"max_segments must lie between 1 and {MOST_SEGMENTS:,}")
        if len(self.policy) > MOST_POLICIES:
            raise CfstreamError(f"a monitor can have at most {MOST_POLICIES:,} dated policies")
        if len(self.target) > MOST_TARGETS:
            raise CfstreamError(f"a monitor can have at most {MOST_TARGETS} targets")
        for name in ("gain", "loss", "audit_price", "cohort_budget"):
            if not 0 <= (value := getattr(self, name) or 0) < 1e15:
                raise CfstreamError(f"{name} must be a sum of money of 0 or more, not {value}")
        if self.gain is not None and self.loss is None:
            raise CfstreamError("gain needs loss, in the same unit of money")
        if isinstance(cut := self.challenger_threshold, float) and not math.isfinite(cut):
            raise CfstreamError(f'challenger_threshold must be a score or "same-rate", not {cut}')
        if (band := self.review_band) and not -math.inf < band[0] < band[1] < math.inf:
            raise CfstreamError("review_band takes two finite scores, lower first, as [0.4, 0.6]")
        if (odds := self.censored_odds) and not 0 < odds[0] <= odds[1] < 1e6:
            raise CfstreamError(
                "censored_odds takes two factors between 0 and a million, lesser first, as [1, 4]"
            )
        for name in ("good_name", "bad_name", "currency"):
            if len(getattr(self, name) or "") > _LONGEST_WORD:
                raise CfstreamError(f"{name} must be at most {_LONGEST_WORD} characters")
        if len(self.bands) > MOST_BANDS or not all(map(math.isfinite, self.bands)):
            raise CfstreamError(f"bands takes up to {MOST_BANDS} finite scores, such as [0.2, 0.4]")

    def _check_segments(self) -> None:
        fields = self.segment_fields
        if len(fields) > MOST_SEGMENT_FIELDS:
            raise CfstreamError(f"segment_by takes up to {MOST_SEGMENT_FIELDS} fields")
        for field in (field for field in fields if field.strip().lower() in ("", "id", "label")):
            raise CfstreamError(
                "segment_by must name a field that is known when a case is decided and that many "
                f'cases share, not "{field}"'
            )
        for field in (field for field in self.reference_group or () if field not in fields):
            raise CfstreamError(f'reference_group names "{field}": add that field to segment_by')

    def _check_policies(self) -> None:
        policies = [dated.policy for dated in self.timeline()]
        if self.cohort == "none" and any(t.by_amount for p in policies for t in p.tiers):
            raise CfstreamError('by_amount needs cohorts: with cohort = "none" no amount is kept')
        if self.cohort == "none" and self.cohort_budget is not None:
            raise CfstreamError('cohort_budget needs cohorts, but cohort is "none"')
        if self.cohort_budget is not None and self.loss is None and self.audit_price is None:
            raise CfstreamError("cohort_budget needs loss or audit_price, to say what a case costs")
        if any(policy.max_exposure is not None for policy in policies):
            # One case's coin uses up what another could have been lent.
            msgspec.structs.force_setattr(self, "reactive", True)

    def _check_times(self) -> None:
        self._parsed("restart", parse_moment)
        self._parsed("cohort_zone", zone_of)
        maturity, retention = self.maturity_seconds or 0.0, self.retention_seconds
        if self.window_seconds == 0:
            raise CfstreamError("window must be longer than zero")
        if retention is not None and retention <= maturity:
            raise CfstreamError(
                f"retention ({self.retention}) must be longer than maturity "
                f"({self.maturity or '0s'}): both run from the decision"
            )

    def _check_combinations(self) -> None:
        takes_prevalence = self.stratified_baseline or self.kind.is_self_selected
        if self.prevalence is not None and not takes_prevalence:
            raise CfstreamError("prevalence is for a stratified_baseline or self-selected feedback")
        if self.method == "theorem" and not self.kind.has_bands:
            raise CfstreamError(
                'method = "theorem" covers neither retrained nor self-selected monitors'
            )
        if self.kind.is_self_selected:
            unsupported = {
                'accept = "below"': self.accept == "below",
                "explore_limit": self.explore_limit is not None,
                "tiers": self.tiers,
                "max_exposure": self.max_exposure is not None,
                "a dated change of anything but epsilon": any(
                    (c.threshold, c.explore_limit, c.tiers) != (None, None, ()) for c in self.policy
                ),
                "missing_label": self.missing_label is not None,
                "review_band": self.review_band,
                "verdict_labels": self.verdict_labels != "none",
                "censored_odds": self.censored_odds,
                "retrained": self.retrained,
                "monotone": self.monotone,
                "drift_tolerance": self.drift_tolerance,
            }
            for name in (name for name, given in unsupported.items() if given):
                raise CfstreamError(f'{name} does not apply when feedback is "self-selected"')
