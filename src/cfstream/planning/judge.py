"""The η that decides a monitor's status, for evidence that is yet to come."""

from cfstream.bounds.certified import certified_eta, certify_error_rate
from cfstream.bounds.evidence import Evidence
from cfstream.bounds.theorems import nominal_bound
from cfstream.monitor.evidence import region_counts
from cfstream.monitor.settings import Settings
from cfstream.monitor.spec import guarantee_of


def judged_labels(settings: Settings) -> tuple[int, ...]:
    """Without bands there is one figure for both labels: half the error rate's interval."""
    return (0, 1) if settings.has_bands else (0,)


def judged_eta(evidence: Evidence, label: int, settings: Settings) -> float:
    if not settings.has_bands:
        bound = certify_error_rate(evidence, guarantee_of(settings))
        assert bound is not None, "only a stratified baseline has none"
        return float(bound.interval.upper - bound.interval.lower) / 2
    if settings.method == "theorem" and (counts := region_counts(evidence, label)):
        return nominal_bound(counts, settings.delta / 2).eta
    return certified_eta(evidence, label, guarantee_of(settings))
