# %% [markdown]
# # From two frames to a decision
#
# Run this as a script, or open it as a notebook in VS Code or with Jupytext. It needs pandas.
#
# The loans are made up, so we know what every declined applicant would have done. From April on,
# newcomers apply who score just under the threshold and mostly repay.

# %%
import numpy as np
import pandas as pd

import cfstream

random, count = np.random.default_rng(0), 60_000
times = pd.date_range("2025-01-01", "2025-07-01", count + 1, tz="UTC")[:-1]
applicants = pd.DataFrame({"time": times})
is_new = (applicants.time.dt.month >= 4) & (random.random(count) < 0.3)
usual, low = random.beta(3, 1.4, count), random.uniform(0.55, 0.7, count)
applicants["score"] = np.where(is_new, low, usual).round(4)
applicants["amount"] = random.integers(5, 16, count) * 100
applicants["repays"] = random.random(count) < np.where(is_new, 0.96, applicants.score)
applicants.index.name = "id"

# %% [markdown]
# A lender has one table of decisions, and one of outcomes for the loans that it made. To explore
# is to approve a random share, `epsilon`, of the applicants that it would decline.


# %%
def report_for(epsilon):
    policy = cfstream.Policy(threshold=0.7, epsilon=epsilon, salt="an example")
    served = pd.DataFrame([dict(policy.decide(*case)) for case in applicants.score.items()])
    decisions = applicants[["time", "score", "amount"]].assign(explored=served.explored)
    outcomes = applicants.repays[served.accepted].astype(int).to_frame("label")
    settings = {"gain": 0.2, "loss": 0.5, "bands": [0.55, 0.8]}
    return cfstream.cohorts(decisions, outcomes, policy=policy, as_of="2025-07-01", **settings)


plain, exploring = report_for(0), report_for(0.1)

# %% [markdown]
# ## How many decisions were wrong?
#
# `labelled_only` is what an ordinary monitor says. The truth lies between `lower` and `upper`
# at least 19 times in 20, so a table this long can miss somewhere.

# %%
is_wrong = (applicants.score >= 0.7) != applicants.repays
truth = is_wrong.groupby(applicants.time.dt.strftime("%Y-%m")).mean()
errors = pd.concat(
    {
        name: report.to_pandas()
        .query("figure == 'error_rate' and cohort != 'overall'")
        .set_index("cohort")[["labelled_only", "lower", "upper"]]
        .assign(truth=truth)
        for name, report in {"no exploration": plain, "exploring 10%": exploring}.items()
    }
)
print(errors.to_string(float_format="{:.1%}".format))

# %% [markdown]
# ## Would another cut-off have paid in June?

# %%
for name, report in {"No exploration": plain, "Exploring 10%": exploring}.items():
    june = report.monitors[0].cohorts[-1]
    looser = next(row for row in june.cutoffs if row.threshold == 0.55)
    change = looser.profit_change
    print(
        f"{name}: a cut-off of 0.55 changes profit by {change.lower:,.0f} to {change.upper:,.0f} "
        f"({looser.verdict})"
    )
