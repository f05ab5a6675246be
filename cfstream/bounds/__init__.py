"""The mathematics: numbers in, numbers out. docs/theory/papers.md maps each result to its function.

The results come from "Generalization Error Bounds for Learning under Censored Feedback" (Yang,
Payani and Naghizadeh) and "Risk Minimization Under Sampling Bias Arising from Customer
Interactions" (Rome and Kreisel). Importing this package loads numpy, but not scipy.
"""

from cfstream.bounds.audits import audits_needed
from cfstream.bounds.papers.a_priori import corollary1, theorem3_a_priori
from cfstream.bounds.papers.comparisons import comparison_bounds
from cfstream.bounds.papers.generalization import theorem4
from cfstream.bounds.papers.reassembly import ReassembledCdf, reassembly_errors
from cfstream.bounds.papers.sampling_bias import (
    CallerPopulation,
    labelled_posterior,
    labelled_risk_bound,
    minimiser_risks,
    minimisers_agree,
    oracle_bound,
    oracle_bound_parts,
    unbiased_level,
)
from cfstream.bounds.papers.theorems import (
    RegionCounts,
    Terms,
    dkw,
    dkw_eta,
    least_eta,
    nominal_bound,
    theorem2,
    theorem3,
)
from cfstream.bounds.papers.trade_offs import exploration_cost, proposition1, proposition2
from cfstream.bounds.primitives import cdf_band, rate_interval
from cfstream.bounds.self_selection import SelfSelectedCounts, self_selected_risk
from cfstream.bounds.threshold import best_threshold

__all__ = [
    "CallerPopulation",
    "ReassembledCdf",
    "RegionCounts",
    "SelfSelectedCounts",
    "Terms",
    "audits_needed",
    "best_threshold",
    "cdf_band",
    "comparison_bounds",
    "corollary1",
    "dkw",
    "dkw_eta",
    "exploration_cost",
    "labelled_posterior",
    "labelled_risk_bound",
    "least_eta",
    "minimiser_risks",
    "minimisers_agree",
    "nominal_bound",
    "oracle_bound",
    "oracle_bound_parts",
    "proposition1",
    "proposition2",
    "rate_interval",
    "reassembly_errors",
    "self_selected_risk",
    "theorem2",
    "theorem3",
    "theorem3_a_priori",
    "theorem4",
    "unbiased_level",
]
