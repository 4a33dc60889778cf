"""A simulated hospital's extract, night by night, with late records and corrections."""

import numpy as np
import pandas as pd

TABLES = ("patients", "encounters", "codes", "notes", "labels", "denominators")
ORDERS = ("medications", "measurements")


def read(source, names=TABLES):
    return {name: pd.read_csv(source / f"{name}.csv", dtype=str) for name in names}


def write(tables, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return folder


def without_patients(tables, patients):
    return {
        name: rows[~rows["patient_id"].isin(patients)] if "patient_id" in rows else rows
        for name, rows in tables.items()
    }


def nights(tables, count, seed=0):
    """Each night brings a week of encounters, of which a tenth come up to ten nights late.

    It also loses two patients and 0.3% of the codes and notes, and 0.3% of the encounters are
    given another date or site.
    """
    rng, tables = np.random.default_rng(seed), dict(tables)
    starts = pd.to_datetime(tables["encounters"]["started_at"], format="mixed")
    weeks = count - (starts.max() - starts).dt.days // 7
    late = rng.integers(1, 11, len(starts)) * (rng.random(len(starts)) < 0.1)
    arrives = pd.Series((weeks + late).to_numpy(), tables["encounters"]["encounter_id"])
    for night in range(count + 1):
        tables = without_patients(tables, rng.choice(tables["patients"]["patient_id"], 2))
        for name in ("codes", "notes"):
            tables[name] = tables[name].sample(frac=0.997, random_state=rng)
        tables["encounters"] = visits = tables["encounters"].copy()
        moved = visits.index[rng.random(len(visits)) < 0.003]
        visits.loc[moved[::2], "site"] = rng.choice(visits["site"], len(moved[::2]))
        for column in ("started_at", "ended_at"):
            later = pd.to_datetime(visits.loc[moved[1::2], column], format="mixed")
            visits.loc[moved[1::2], column] = (later + pd.Timedelta(days=9)).astype(str)
        yield {
            name: rows[~(rows["encounter_id"].map(arrives) > night)]
            if "encounter_id" in rows
            else rows
            for name, rows in tables.items()
        }
