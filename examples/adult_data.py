"""The Adult census data, and a classifier for it.

Barry Becker and Ronny Kohavi, "Adult", UCI Machine Learning Repository, 1996,
doi:10.24432/C5XW20, CC BY 4.0. Download it, and name the folder that holds adult.data.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_years", "marital_status"),
    *("occupation", "relationship", "race", "sex", "capital_gain", "capital_loss"),
    *("hours_per_week", "native_country", "income"),
]
NUMBERS = ["age", "education_years", "capital_gain", "capital_loss", "hours_per_week"]
CATEGORIES = ["workclass", "marital_status", "occupation", "relationship"]


def read_adult(folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Everyone in adult.data and adult.test, and whether each earns more than $50,000."""
    files = [path for name in ("adult.data", "adult.test") if (path := folder / name).is_file()]
    if not files:
        sys.exit(f"{folder} holds no adult.data. Get it from https://doi.org/10.24432/C5XW20")
    people = pd.concat(map(_read_file, files), ignore_index=True)
    return people, people.pop("income").str.startswith(">").to_numpy(dtype=int)


def classifier() -> Pipeline:
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), CATEGORIES)
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


def _read_file(path: Path) -> pd.DataFrame:
    types = dict.fromkeys(NUMBERS, int) | {"income": str}
    try:
        people = pd.read_csv(path, names=COLUMNS, dtype=types, skipinitialspace=True, comment="|")
    except ValueError as error:
        sys.exit(f"{path} is not the Adult data: {error}")
    if people.empty or not people["income"].fillna("").str.contains("50K").all():
        sys.exit(f"{path} is not the Adult data: each line must end with an income")
    return people
