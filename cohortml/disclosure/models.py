"""A model as it may leave the institution: no patient's row, and no wording that few share."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from cohortml import __version__
from cohortml.config.formats import current_format, migrations_from
from cohortml.disclosure.settings import LEAST_PATIENTS
from cohortml.drift.baseline import Baseline
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.trained import TrainedModel
from cohortml.registry.state import State, pack, unpack
from cohortml.registry.versions import MIGRATIONS, Version
from cohortml.runtime.errors import SettingsError

CARD = """\
# An imported model

It was trained at another institution, so nothing is known of its accuracy here. Validate it on a
probability sample of your own charts: `cohortml review draw`. Corrected counts hold either way.
Drift in wording and codes is not judged until a model has been trained here.
"""


def exported(version: Version, redact_up_to: int) -> bytes:
    state = version.state()
    if version.model != "default" or "crossfit" not in state:
        raise SettingsError(
            f"{version.name} {version.version} cannot be exported. Only a phenotype's `default` "
            "model can: the others hold patients' rows, or wording that cannot be taken out."
        )
    model, least = TrainedModel.from_state(state), max(LEAST_PATIENTS, redact_up_to + 1)
    # A key that is nobody's, in place of the training patients'.
    nobody = replace(model.crossfit, keys=np.zeros(1, np.uint64), key_folds=np.full(1, -1))
    settings = PhenotypeSettings(operating_point=model.settings.operating_point)
    shared = replace(model, crossfit=nobody, settings=settings, baseline=Baseline.of_nobody())
    state = shared.to_state()
    for fold, member in enumerate(state["crossfit"]["models"]):
        patients = int((model.crossfit.key_folds != fold).sum())
        member["columns"] = _common_columns(member["columns"], patients, least)
    return pack({"format": current_format(MIGRATIONS), "made_by": __version__, "model": state})


def _common_columns(columns: State, patients: int, least: int) -> State:
    """Rare columns are renamed to what no chart holds, so that every weight keeps its place."""

    def withheld(names: list[str], holders: np.ndarray) -> list[str]:
        return [name if holders[at] >= least else f"withheld{at}x" for at, name in enumerate(names)]

    # A model from before codes' patients were counted gives up all of its single codes.
    holders = np.array(columns["code_patients"] or [0] * len(columns["codes"]))
    kept = {"spans": columns["spans"], "codes": withheld(columns["codes"], holders)}
    for name in ("near", "far"):
        terms, idf = columns[name]["terms"], columns[name]["idf"]
        # Undoes the inverse document frequency, 1 + log((1 + patients) / (1 + holders)).
        holders = np.round((1 + patients) / np.exp(idf - 1) - 1)
        kept[name] = {"terms": withheld(terms, holders), "idf": np.where(holders >= least, idf, 1)}
    return kept


def imported(file: Path) -> TrainedModel:
    try:
        content = unpack(file.read_bytes())
        if content["format"] > current_format(MIGRATIONS):
            raise SettingsError(f"{file} was exported by a later cohortml. Upgrade to import it.")
        state = content["model"]
        for migrate in migrations_from(content["format"], MIGRATIONS):
            state = migrate(state)
        if state["name"] != "default":
            raise ValueError("no other model is exported")
        return TrainedModel.from_state(state)
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, SafetensorError):
        raise SettingsError(
            f"{file} is damaged, or is not from `cohortml models export`."
        ) from None
