"""The model card of an outcome model. It holds aggregates only."""

from typing import Any

from cohortml.outcomes.definition import Outcome
from cohortml.outcomes.models.model import OutcomeModel

_ANCHORS = {"start": "start", "last_day": "last midnight", "end": "end"}


def describe(row: dict[str, Any]) -> str:
    """A row of `outcome_report` in a few words."""
    if not row["n"]:
        return row["reason"]
    return (
        f"AUROC {row['auroc']:.3f} ({row['auroc_low']:.3f}-{row['auroc_high']:.3f}), "
        f"average precision {row['average_precision']:.3f}, "
        f"observed over expected {row['observed_expected']:.2f} "
        f"({row['observed_expected_low']:.2f}-{row['observed_expected_high']:.2f}), "
        f"calibration slope {row['calibration_slope']:.2f}, on {row['n']:,} encounters"
    )


def model_card(
    outcome: Outcome, name: str, model: OutcomeModel, report: list[dict[str, Any]]
) -> str:
    when = outcome.prediction
    lines = [
        f"# {outcome.title or outcome.name}: {name}",
        "",
        f"Predicts `{outcome.name}` {when.hours} hours after the encounter's "
        f"{_ANCHORS[when.after]}. definition.json says who is eligible and what is read.",
        f"Trained and calibrated on {len(model.labelled):,} labelled encounters. "
        "The figures come from a fifth of the patients, held out from both.",
    ]
    for row in report:
        ensemble = model.ensembles[row["view_name"]]
        lines += ["", f"## From {row['view_name']}", "", describe(row) + ".", ""]
        lines += [f"- {member}: weight {weight:.2f}" for member, weight in ensemble.weights.items()]
    lines += [
        "",
        "## Limits",
        "",
        "- Discharge codes are assigned after the outcome: a risk that uses them is retrospective.",
        "- The risks hold for this source and period. Check them before using them elsewhere.",
        "- For surveillance and research, not for decisions about a patient's care.",
    ]
    return "\n".join(lines) + "\n"
