"""What the default simulation holds, and how the CHD paper's recipe does on it."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

from cohortml.simulation.hospital import simulate
from tests.reference.paper_recipe import PaperRecipe

CLASSES = ["asd", "other_chd", "no_chd"]


def study(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), seed=seed)
        notes, codes, labels, truth, encounters = (
            pd.read_csv(Path(folder, f"{table}.csv"), dtype={"code": str})
            for table in ("notes", "codes", "labels", "truth/labels", "encounters")
        )
    hearts = truth[truth.phenotype == "chd-asd"].set_index("patient_id")
    texts = notes.groupby("patient_id").text.agg("\n".join).reindex(hearts.index, fill_value="")
    labelled = hearts.index.isin(labels.patient_id)
    predicted = PaperRecipe().fit(texts[labelled], hearts.label[labelled]).predict(texts[~labelled])
    f1 = f1_score(hearts.label[~labelled], predicted, labels=CLASSES, average=None)

    other_chd_code = codes.code.str.match(r"(?!745\.5|Q21\.1)(74[567]\.|Q2[0-6])")
    isolated = ~hearts.index.isin(codes.patient_id[other_chd_code])
    return {
        "candidates": len(hearts),
        "CHD": (hearts.label != "no_chd").mean(),
        "secundum ASD": (hearts.label == "asd").mean(),
        "isolated code": isolated.mean(),
        "PPV of the isolated code": (hearts.label[isolated] == "asd").mean(),
        "undecidable": 1 - hearts.decidable.mean(),
        "words per candidate": texts.str.split().str.len().mean(),
        "admissions": encounters.encounter_type.str.lower().isin(["inpatient", "ip"]).sum(),
        "deaths in hospital": encounters.died.sum(),
        **{f"F1 {name}": score for name, score in zip(CLASSES, f1, strict=True)},
        "macro F1": f1.mean(),
    }


if __name__ == "__main__":
    print(pd.DataFrame({f"seed {seed}": study(seed) for seed in range(3)}).round(3).to_string())
