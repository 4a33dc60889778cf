"""The name of every model, for phenotypes and outcomes. Checking one imports no model."""

from itertools import product
from typing import TYPE_CHECKING, Literal, get_args

from cohortml.config.strict import suggestion
from cohortml.runtime.errors import SettingsError

if TYPE_CHECKING:
    from cohortml.outcomes.definition import Outcome
    from cohortml.phenotypes.definition import Phenotype

# The baseline of every phenotype report.
CODE_RULE = "codes"
# What classifies a phenotype that has concepts until there are labels to train on.
LABEL_FREE = "notes"
PHENOTYPE_MODELS = ("default", "ngram-svm")
# A cascade is named by one of these for each of the phenotype's levels, as in `xgboost-svm`.
LEVEL_MODELS = ("svm", "xgboost", "roberta", "nb", "noskill")
OutcomeModelName = Literal["default", "dcca", "plain", "linear", "bert"]
OUTCOME_MODELS: tuple[str, ...] = get_args(OutcomeModelName)


def check_model_name(name: str, definition: "Phenotype | Outcome") -> None:
    kinds, depth = name.split("-"), _depth(definition)
    if not depth:
        known, advice = name in OUTCOME_MODELS, suggestion(name, OUTCOME_MODELS)
    elif name == CODE_RULE:
        raise SettingsError("The code-only rule needs no training: every report shows it.")
    else:
        known = name in PHENOTYPE_MODELS or (len(kinds) == depth and {*kinds} <= {*LEVEL_MODELS})
        advice = (
            f"choose {' or '.join(PHENOTYPE_MODELS)}, or one of {', '.join(LEVEL_MODELS)} "
            f"for each level, as in {'-'.join(['svm'] * depth)}."
        )
    if not known:
        raise SettingsError(f"{definition.name} has no model '{name}': {advice}")


def models_without_download(definition: "Phenotype | Outcome") -> list[str]:
    """What `evaluate` compares when no model is named."""
    if not (depth := _depth(definition)):
        return [name for name in OUTCOME_MODELS if name != "bert"]
    cascades = [*product(("svm", "xgboost"), repeat=depth), ("nb",) * depth, ("noskill",) * depth]
    return [*PHENOTYPE_MODELS, *("-".join(kinds) for kinds in cascades)]


def _depth(definition: "Phenotype | Outcome") -> int:
    """The number of a phenotype's levels. An outcome has none."""
    return len(getattr(definition, "levels", ()))
