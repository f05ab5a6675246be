"""Bounds that need no unknown input. docs/theory/proofs.md proves each of them."""

from cfstream.bounds.certified.binomial import clopper_pearson, rate_limits, rate_log_evalue
from cfstream.bounds.certified.cdf import certified_eta, certify_cdf, forecast_eta
from cfstream.bounds.certified.error_rate import certify_error_rate
from cfstream.bounds.certified.estimate import estimate_cdf
from cfstream.bounds.certified.rates import reconciled_rates
from cfstream.bounds.certified.staleness import limits_cross

__all__ = [
    "certified_eta",
    "certify_cdf",
    "certify_error_rate",
    "clopper_pearson",
    "estimate_cdf",
    "forecast_eta",
    "limits_cross",
    "rate_limits",
    "rate_log_evalue",
    "reconciled_rates",
]
