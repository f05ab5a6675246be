"""A book with amounts and a challenger, and the truth of each figure that uses them."""

from dataclasses import replace

import numpy as np

from tests.support.cohorts import Book, lender, mean, missed

PRICES = {"gain": 0.6, "loss": 0.5}


def with_money(book=None, sigma=1.3, seed=1):
    """Amounts are log-normal and larger on bad cases, and the challenger sees a little more."""
    book, rng = book or lender(), np.random.default_rng(seed)
    amount = np.exp(rng.normal(7 + 0.3 * (book.label == 0), sigma)).round(2)
    challenger = (book.score + rng.normal(0.08 * (book.label - 0.5), 0.1)).round(4)
    return replace(book, columns={"amount": amount, "challenger": challenger})


def payments(count=20_000):
    """One in 200 is fraud, amounts have no variance, and large ones are let through less often."""
    rng = np.random.default_rng(2)
    label = (rng.random(count) < 0.005).astype(np.int8)
    score = 1 / (1 + np.exp(-rng.normal(3.5 * label - 4, 1.3)))
    amount = (20 * (1 + rng.pareto(1.4, count)) * (1 + 2 * label)).round(2)
    chance = np.clip(0.5 * (1 - score) * (40 / amount) ** 0.5, 0.02, 0.6)
    columns = {"amount": amount, "challenger": score * rng.lognormal(0.3 * label, 0.4)}
    return Book(score, label, chance, 0.1, "below", columns)


def earnings(book, prices):
    bad = book.label == (book.accept == "below")
    per_case = np.where(bad, -prices["loss"], prices["gain"])
    return bad, per_case * (book.columns["amount"] if prices.get("per_amount", True) else 1)


def accepts(book, scores, threshold):
    return (scores >= threshold) == (book.accept == "above")


def money_truth(book, prices):
    (bad, earned), amount, accepted = earnings(book, prices), book.columns["amount"], book.accepted
    return {
        "bad_amount_accepted": amount[accepted & bad].sum(),
        "good_amount_accepted": amount[accepted & ~bad].sum(),
        "bad_amount_declined": amount[~accepted & bad].sum(),
        "good_amount_declined": amount[~accepted & ~bad].sum(),
        "bad_rate_by_amount": amount[bad].sum() / amount.sum(),
        "bad_rate_accepted_by_amount": amount[accepted & bad].sum() / amount[accepted].sum(),
        "bad_rate_declined_by_amount": amount[~accepted & bad].sum() / amount[~accepted].sum(),
        "profit": earned[accepted].sum(),
    }


def cutoff_truth(book, prices, threshold):
    (bad, earned), taken = earnings(book, prices), accepts(book, book.score, threshold)
    change = earned[taken].sum() - earned[book.accepted].sum()
    return {"bad_rate_accepted": mean(bad[taken]), "profit_change": change}


def challenger_truth(book, prices, threshold):
    (bad, earned), scores, now = earnings(book, prices), book.columns["challenger"], book.accepted
    taken = accepts(book, scores, threshold)
    return {
        "swap_in": mean(bad[taken & ~now]),
        "swap_out": mean(bad[~taken & now]),
        "error_rate_change": (taken == bad).mean() - (now == bad).mean(),
        "profit_change": earned[taken].sum() - earned[now].sum(),
        "auc_change": replace(book, score=scores).truth()["auc"] - book.truth()["auc"],
    }


def money_figures(book, cohort, prices):
    """For each name, the figures that must all hold together, each with its truth."""
    found = {
        name: [(cohort.figures[name], true)] for name, true in money_truth(book, prices).items()
    }
    for row in cohort.cutoffs:
        assert row.accepted == accepts(book, book.score, row.threshold).sum()
        for name, true in cutoff_truth(book, prices, row.threshold).items():
            found.setdefault(f"cut-offs' {name}", []).append((getattr(row, name), true))
    if (rival := cohort.challenger) is not None:
        for name, true in challenger_truth(book, prices, rival.threshold).items():
            figure = getattr(rival, name)
            found[f"challenger's {name}"] = [(getattr(figure, "bad_rate", figure), true)]
    return found


def money_misses(book, cohort, prices):
    def off(figure, true):
        # The truth is a sum of floats too.
        return all(missed(figure, true * slack) for slack in (1 - 1e-12, 1, 1 + 1e-12))

    found = money_figures(book, cohort, prices)
    return {name: any(off(*pair) for pair in pairs) for name, pairs in found.items()}
