"""`cfstream bound`: the censored-feedback theorems as a calculator, for one label."""

import json
from dataclasses import dataclass

import click

from cfstream.bounds.papers.a_priori import theorem3_a_priori
from cfstream.bounds.papers.theorems import RegionCounts, Terms, least_eta, theorem3
from cfstream.bounds.ranges import require_share
from cfstream.errors import CfstreamError

_EXAMPLES = """\b
Examples:
  cfstream bound --n 50 --m 24 --k2 100 --alpha 0.5 --eta 0.15
  cfstream bound --n 50 --m 24 --arrivals 20 --alpha 0.5 --delta 0.05
  cfstream bound --n 50 --l 7 --m 27 --k1 30 --k2 100 --epsilon 0.5 --delta 0.05
"""


@dataclass(frozen=True, slots=True)
class _Question:
    counts: RegionCounts
    alpha: float
    beta: float
    estimated: tuple[str, ...]
    """Those of α and β that stand in for a true value."""
    arrivals: int | None
    dimensions: int

    def terms(self, eta: float) -> Terms:
        alpha, beta, dimensions = self.alpha, self.beta, self.dimensions
        if self.arrivals is None:
            return theorem3(eta, self.counts, alpha=alpha, beta=beta, dimensions=dimensions)
        return theorem3_a_priori(
            eta, self.counts, arrivals=self.arrivals, alpha=alpha, beta=beta, dimensions=dimensions
        )

    @property
    def result_name(self) -> str:
        exploring = (
            self.counts.epsilon > 0 or self.counts.l < self.counts.m or self.beta < self.alpha
        )
        if self.dimensions > 1:
            name = f"Theorem {7 if exploring else 6} in {self.dimensions} dimensions"
        elif self.arrivals is not None and not exploring:
            name = "Corollary 1"
        else:
            name = f"Theorem {3 if exploring else 2}"
        return name if self.arrivals is None else f"{name}, after {self.arrivals:,} more arrivals"


@click.command(epilog=_EXAMPLES)
@click.option("--n", type=int, required=True, help="Baseline cases with this label.")
@click.option("--m", type=int, required=True, help="Those that score below the threshold.")
@click.option(
    "--l",
    "censored",
    type=int,
    help="Those below the exploration limit.  [default: m, or 0 with --epsilon]",
)
@click.option("--k1", type=int, default=0, help="Labelled stream cases in the exploration region.")
@click.option("--k2", type=int, default=0, help="Labelled stream cases at or above the threshold.")
@click.option("--epsilon", type=float, default=0.0, help="The chance of exploration.")
@click.option("--alpha", type=float, help="The true P(score < threshold), given the label.")
@click.option("--beta", type=float, help="The true P(score < exploration limit), given the label.")
@click.option("--arrivals", type=int, help="Average over this many more arrivals of this label.")
@click.option("--dimensions", type=int, default=1, help="Dimensions of the data (Theorems 6, 7).")
@click.option("--eta", type=float, help="Find the chance of a CDF error of this size or more.")
@click.option("--delta", type=float, help="Find the least error that has at most this chance.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    *,
    n: int,
    m: int,
    censored: int | None,
    k1: int,
    k2: int,
    epsilon: float,
    alpha: float | None,
    beta: float | None,
    arrivals: int | None,
    dimensions: int,
    eta: float | None,
    delta: float | None,
    as_json: bool,
) -> None:
    """Evaluate the censored-feedback theorems for given counts.

    The bound is on the greatest error in one label's score CDF, so delta is not halved. Give --eta
    or --delta. Without --alpha and --beta, estimates stand in for them and the result is nominal:
    it has no guarantee.
    """
    if (eta is None) == (delta is None):
        raise click.UsageError("give exactly one of --eta and --delta")
    if censored is None and epsilon:
        if beta:
            raise CfstreamError("--beta above 0 means an exploration limit, so give --l as well")
        censored, beta = 0, 0.0
    counts = RegionCounts(n, m if censored is None else censored, m, k1, k2, epsilon)
    if censored is None:
        if beta is not None and beta != alpha:
            raise CfstreamError("--beta belongs to an exploration limit, so give --l as well")
        estimated: tuple[str, ...] = ("alpha",) if alpha is None else ()
        alpha = beta = counts.alpha_hat if alpha is None else alpha
    else:
        estimated = tuple(k for k, given in (("alpha", alpha), ("beta", beta)) if given is None)
        alpha, beta = _fill_masses(counts, alpha, beta)
    question = _Question(counts, alpha, beta, estimated, arrivals, dimensions)

    floor = None
    if eta is None:
        assert delta is not None
        eta = least_eta(lambda eta: question.terms(eta).probability, delta)
        floor = least_eta(lambda eta: question.terms(eta).censored, delta)
    click.echo((_json if as_json else _text)(question, eta, floor))


def _fill_masses(
    counts: RegionCounts, alpha: float | None, beta: float | None
) -> tuple[float, float]:
    if alpha is not None and beta is not None:
        return alpha, beta
    if alpha is None and beta is not None:
        require_share("beta", beta)
        if beta > counts.alpha_hat:
            raise CfstreamError("--beta is above the estimate of alpha, so give --alpha as well")
    if beta is None and alpha is not None:
        require_share("alpha", alpha)
        if alpha < counts.beta_hat:
            raise CfstreamError("--alpha is below the estimate of beta, so give --beta as well")
    return counts.alpha_hat if alpha is None else alpha, counts.beta_hat if beta is None else beta


def _json(question: _Question, eta: float, floor: float | None) -> str:
    terms = question.terms(eta)
    return json.dumps(
        {
            "eta": eta,
            "probability": terms.probability,
            "terms": terms._asdict(),
            "floor": floor,
            "nominal": bool(question.estimated),
            "alpha_hat": question.counts.alpha_hat,
        }
    )


def _text(question: _Question, eta: float, floor: float | None) -> str:
    terms = question.terms(eta)
    lines = [
        f"{question.result_name}: P(CDF error >= {eta:.6g}) <= {terms.probability:.6g}",
        "",
        f"  censored     {terms.censored:<12.6g}  no arrival changes it",
        f"  exploration  {terms.exploration:.6g}",
        f"  disclosed    {terms.disclosed:.6g}",
    ]
    notes = []
    if floor is not None:
        notes.append(f"The least eta is {eta:.6g}. No arrival takes it under {floor:.6g}.")
    if terms.probability == 1 or eta >= 1:
        notes.append("That says nothing: no chance and no CDF error can exceed 1.")
    if question.estimated:
        flags = " and ".join(f"--{name}" for name in question.estimated)
        notes.append(
            f"Nominal, with no guarantee: the theorem needs the true {flags}. With estimates it "
            "fails far more often than it says. `cfstream replay` gives certified bounds."
        )
    if question.dimensions > 1:
        notes.append("As printed: it holds for the projected score, not for the joint CDF.")
    return "\n".join([*lines, *(f"\n{click.wrap_text(note, 88)}" for note in notes)])
