"""Phenotype models by name. Each is imported only when it is asked for."""

from itertools import product
from typing import TYPE_CHECKING

from cohortml.phenotypes.cascade.settings import KINDS
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.runtime.errors import SettingsError

if TYPE_CHECKING:
    from cohortml.phenotypes.model import Classifier

CODE_RULE = "codes"
_WHOLE = ("default", "ngram-svm")


def check_model_name(name: str, phenotype: Phenotype) -> None:
    kinds = name.split("-")
    if name in _WHOLE or (len(kinds) == len(phenotype.levels) and set(kinds) <= set(KINDS)):
        return
    if name == CODE_RULE:
        raise SettingsError("The code-only rule needs no training: every report shows it.")
    raise SettingsError(
        f"{phenotype.name} has no model '{name}'. Choose {' or '.join(_WHOLE)}, or one of "
        f"{', '.join(KINDS)} for each level, as in {'-'.join('svm' for _ in phenotype.levels)}."
    )


def models_without_download(phenotype: Phenotype) -> list[str]:
    depth = len(phenotype.levels)
    cascades = [*product(("svm", "xgboost"), repeat=depth), ("nb",) * depth, ("noskill",) * depth]
    return [*_WHOLE, *("-".join(kinds) for kinds in cascades)]


def make_model(name: str, phenotype: Phenotype, settings: PhenotypeSettings) -> "Classifier":
    check_model_name(name, phenotype)
    if name == "default":
        from cohortml.phenotypes.default.model import DefaultModel

        return DefaultModel(phenotype, settings.operating_point)
    if name == "ngram-svm":
        from cohortml.phenotypes.ngram_svm.model import NgramSvm

        return NgramSvm(phenotype)
    from cohortml.phenotypes.cascade.model import Cascade

    return Cascade(phenotype, name.split("-"), settings.paper)
