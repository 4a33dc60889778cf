"""The main job as a pandas and scikit-learn script, with one model and no evidence or report.

python -m tests.reference.plain_run train|run SOURCE FOLDER
"""

import pickle
import sys
from pathlib import Path

import pandas as pd

from tests.reference.paper_recipe import PaperRecipe


def charts(source):
    """Each candidate's notes as one text, from the rows whose keys and references hold."""
    patients, encounters, codes, notes = (
        pd.read_parquet(source / f"{name}.parquet").drop_duplicates(key)
        for name, key in [
            ("patients", "patient_id"),
            ("encounters", "encounter_id"),
            ("codes", None),
            ("notes", "note_id"),
        ]
    )
    in_order = ~(encounters.ended_at < encounters.started_at)
    encounters = encounters[encounters.patient_id.isin(patients.patient_id) & in_order]
    codes, notes = (
        rows[rows.encounter_id.isna() | rows.encounter_id.isin(encounters.encounter_id)]
        for rows in (codes, notes)
    )
    plain = codes.code.str.replace(".", "").str.upper()
    candidates = codes.patient_id[(plain == "7455") | plain.str.startswith("Q211")].unique()
    notes = notes[notes.patient_id.isin(candidates)].dropna(subset="text").sort_values("written_at")
    texts = notes.text.astype(object).groupby(notes.patient_id).agg("\n".join)
    return texts.reindex(candidates, fill_value="")


def labelled(source):
    texts, labels = charts(source), pd.read_parquet(source / "labels.parquet")
    labels = labels[labels.phenotype == "chd-asd"]
    return texts[labels.patient_id].to_numpy(), labels.label.to_numpy()


if __name__ == "__main__":
    action, source, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    model = folder / "plain.pickle"
    if action == "train":
        model.write_bytes(pickle.dumps(PaperRecipe().fit(*labelled(source))))
    else:
        texts = charts(source)
        cohort = {
            "patient_id": texts.index,
            "label": pickle.loads(model.read_bytes()).predict(texts),
        }
        pd.DataFrame(cohort).to_parquet(folder / "plain.parquet")
