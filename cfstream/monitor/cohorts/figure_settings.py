"""All that a cohort's figures depend on, apart from its cases and PSI's reference."""

from dataclasses import dataclass

from cfstream.bounds.cohort.cases import Method
from cfstream.monitor.cohorts.money import Prices
from cfstream.monitor.setup.oriented_policy import facing_label
from cfstream.monitor.setup.settings import Settings


@dataclass(frozen=True, slots=True)
class FigureSettings:
    method: Method
    bad_label: int
    audits: bool
    """Both sides of the threshold may have coins."""
    edges: tuple[float, ...]
    declared_edges: tuple[float, ...]
    prices: Prices | None
    challenger_threshold: float | str | None
    censored_odds: tuple[float, float] | None

    @classmethod
    def of(
        cls, settings: Settings, edges: tuple[float, ...], prices: Prices | None, *, ended: bool
    ) -> "FigureSettings":
        return cls(
            Method(settings.delta, ended),
            facing_label(0, settings.accept),
            settings.kind.is_self_selected or settings.reviews_accepted_side,
            edges,
            settings.bands,
            prices,
            settings.challenger_threshold,
            settings.censored_odds,
        )


def prices_of(settings: Settings, *, has_amounts: bool) -> Prices | None:
    if settings.loss is None:
        return None
    per_amount = has_amounts if settings.per_amount is None else settings.per_amount
    return Prices(settings.gain or 0.0, settings.loss, per_amount)
