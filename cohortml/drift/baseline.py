"""What a model's training data looked like at each site. It is kept in the model version."""

from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.drift.observation import (
    BUCKETS,
    OBSERVATION,
    code_names,
    latest_codes,
    observe_notes,
    owners,
)
from cohortml.phenotypes.charts import Charts
from cohortml.registry.state import State

# Fewer patients than this, in training or of late, say nothing about a site.
LEAST_AT_SITE = 20
# A phrase is part of a template if this share of latest notes hold it.
TEMPLATE_SHARE = 0.25


def phrase_counts(notes: pa.Table) -> np.ndarray:
    return np.bincount(np.asarray(pc.list_flatten(notes["phrases"])), minlength=BUCKETS)


def type_counts(notes: pa.Table) -> dict[str, int]:
    """Patients with a note of each type."""
    counted = pc.list_flatten(notes["note_types"]).value_counts()
    return {entry["values"]: entry["counts"] for entry in counted.to_pylist()}


@dataclass(frozen=True)
class Profile:
    """Some training patients. Counts are of patients."""

    patients: int
    note_types: dict[str, int]
    noted: int
    # Hashed phrases of their latest notes, with counts; and those still common in the very newest.
    phrases: np.ndarray
    phrase_patients: np.ndarray
    standing: np.ndarray
    coded: int
    # Those whose latest codes include one that no other training patient has.
    unseen: int

    @classmethod
    def of(cls, observed: pa.Table) -> Self:
        noted = observed.filter(pc.field("noted_on").is_valid()).sort_by("noted_on")
        counts, newest = phrase_counts(noted), phrase_counts(noted[-LEAST_AT_SITE:])
        return cls(
            patients=len(observed),
            note_types=type_counts(observed),
            noted=len(noted),
            phrases=np.flatnonzero(counts).astype(np.int16),
            phrase_patients=counts[counts > 0].astype(np.int32),
            standing=np.flatnonzero(newest >= TEMPLATE_SHARE * LEAST_AT_SITE).astype(np.int16),
            coded=pc.count(observed["coded_on"]).as_py(),
            unseen=int(np.sum(observed["unseen"].to_numpy())),
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Older models also kept mean scores, which nothing reads."""
        return cls(**{field.name: state[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Baseline:
    # The latest day in the training charts.
    through: date
    codes: pa.Array
    sites: dict[str, Profile]
    everyone: Profile

    @classmethod
    def fit(cls, charts: Charts) -> Self:
        patients = charts.patients
        lists = patients["codes"].combine_chunks()
        holders = pa.table({"code": code_names(lists), "row": owners(lists)})
        held = holders.group_by("code").aggregate([("row", "count_distinct")]).sort_by("code")
        # To its only holder a code counts as unseen, as it would to a new patient.
        shared = held.filter(pc.field("row_count_distinct") > 1)["code"].combine_chunks()
        observed = _observe(charts, shared)
        days = [patients["index_date"], observed["noted_on"], observed["coded_on"]]
        site_of = patients["site"].fill_null("unknown").to_numpy()

        def profile(rows: np.ndarray) -> Profile:
            return Profile.of(observed.filter(rows))

        return cls(
            max(pc.max(column).as_py() or date.min for column in days),
            held["code"].combine_chunks(),
            {site: profile(site_of == site) for site in sorted(set(site_of))},
            profile(np.ones(len(site_of), bool)),
        )

    @classmethod
    def of_nobody(cls) -> Self:
        """For a model from elsewhere: there are too few training patients to judge anything by."""
        none = np.zeros(0, np.int16)
        return cls(
            date.max, pa.array([], pa.string()), {}, Profile(0, {}, 0, none, none, none, 0, 0)
        )

    def observe(self, charts: Charts) -> pa.Table:
        """A row of OBSERVATION for each chart."""
        return _observe(charts, self.codes)

    def for_new_site(self) -> Profile:
        """All sites together, less what only a site's own patients can be held to."""
        return replace(self.everyone, note_types={}, standing=self.everyone.standing[:0])

    def to_state(self) -> State:
        return {
            "through": self.through.isoformat(),
            "codes": self.codes.to_pylist(),
            "sites": [[site, vars(profile)] for site, profile in self.sites.items()],
            "everyone": vars(self.everyone),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            date.fromisoformat(state["through"]),
            pa.array(state["codes"], pa.string()),
            {site: Profile.from_state(kept) for site, kept in state["sites"]},
            Profile.from_state(state["everyone"]),
        )


def _observe(charts: Charts, known: pa.Array) -> pa.Table:
    lists = charts.patients["codes"].combine_chunks()
    unseen = ~np.asarray(pc.is_in(code_names(lists), known))
    columns = [*charts.read(observe_notes).columns, *latest_codes(lists, unseen)]
    return pa.Table.from_arrays(columns, schema=OBSERVATION)
