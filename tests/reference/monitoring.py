"""The sums of sql/outcomes/monitoring.sql with pandas and scikit-learn, and risks to monitor."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score

from cohortml.outcomes.evaluation.monitoring import TESTED, TRAINED, Cell

THRESHOLD = 0.2
TRAINING_QUARTERS = 8
# Each site's own log odds, which the model does not know.
SITES = {"east": 0.0, "north": 0.4, "west": -0.3}


def simulated_risks(seed, quarters, per_quarter=3000, shift=0.0, signal=1.0):
    """Two years of training, then `quarters` more. In the last, east's true log odds move by
    `shift`, and keep a share `signal` of their correlation with the model's."""
    random, size = np.random.default_rng(seed), (TRAINING_QUARTERS + quarters) * per_quarter
    quarter, site = np.arange(size) // per_quarter, random.integers(len(SITES), size=size)
    known, other = random.normal(0, 1.4, (2, size))
    decayed = (quarter == quarter[-1]) & (site == 0)
    truth = np.where(decayed, signal * known + (1 - signal**2) ** 0.5 * other + shift, known)
    truth += np.array(list(SITES.values()))[site]
    in_test_fold = random.random(size) < 0.2
    months = np.datetime64("2015-02") + 3 * quarter
    return pd.DataFrame(
        {
            "encounter_id": np.arange(size).astype(str),
            "view_name": "text",
            "site": np.array(list(SITES))[site],
            "predicted_at": months.astype("datetime64[us]"),
            "risk": special.expit(known - 3.5),
            "label": random.random(size) < special.expit(truth - 3.5),
            "in_test_fold": in_test_fold,
            "in_training": (quarter < TRAINING_QUARTERS) & ~in_test_fold,
        }
    )


def cells_of(risks):
    cuts = risks[risks["in_training"]].groupby("site")["predicted_at"].max()
    risks = risks.assign(later=~(risks["predicted_at"] <= risks["site"].map(cuts)))
    unlearned = risks[risks["later"] | risks["in_test_fold"]]
    periods = {
        None: unlearned,
        TRAINED: risks[~risks["later"]],
        TESTED: unlearned[~unlearned["later"]],
    }
    for quarter, rows in unlearned.groupby(unlearned["predicted_at"].dt.to_period("Q")):
        periods[quarter.strftime("%Y-Q%q")] = rows
    return [
        _cell(period, site, part)
        for period, rows in periods.items()
        for site, part in [(None, rows), *rows.groupby("site")]
    ]


def _cell(period, site, rows):
    labels, risks = rows["label"].to_numpy(), rows["risk"].to_numpy()
    pairs, flagged = labels.sum() * (~labels).sum(), risks >= THRESHOLD
    return Cell(
        "text",
        period,
        site,
        n=len(rows),
        events=int(labels.sum()),
        deaths=None,
        expected=risks.sum(),
        flagged=int(flagged.sum()),
        true_positives=int((flagged & labels).sum()),
        concordant=pairs and pairs * roc_auc_score(labels, special.logit(risks).round(3)),
        later=int(rows["later"].sum()),
    )
