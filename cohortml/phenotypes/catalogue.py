"""Phenotype models by name. Each is imported only when it is asked for."""

from cohortml.models.names import check_model_name
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import PhenotypeModel
from cohortml.phenotypes.settings import PhenotypeSettings


def make_model(name: str, phenotype: Phenotype, settings: PhenotypeSettings) -> PhenotypeModel:
    check_model_name(name, phenotype)
    if name == "default":
        from cohortml.phenotypes.default.model import DefaultModel

        return DefaultModel(phenotype, settings.operating_point)
    if name == "ngram-svm":
        from cohortml.phenotypes.ngram_svm.model import NgramSvm

        return NgramSvm(phenotype)
    from cohortml.phenotypes.cascade.model import Cascade

    return Cascade(phenotype, name.split("-"), settings.paper)
