"""Standard populations for direct age standardisation."""

import numpy as np

from cohortml.records.stratifiers import Stratifiers

_EDGES = (0, 1, *range(5, 106, 5))
# Persons aged under 1, 1-4, 5-9 and so on. Each list's last group is open-ended.
_PERSONS = {
    # The 2000 US standard million.
    "us2000": [
        *(13818, 55317, 72533, 73032, 72169, 66478, 64529, 71044, 80762, 81851),
        *(72118, 62716, 48454, 38793, 34264, 31773, 26999, 17842, 15508),
    ],
    # The WHO world standard for 2000-2025, which gives ages 0-4 as one group of 8,860.
    "who2000": [
        *(1772, 7088, 8690, 8600, 8470, 8220, 7930, 7610, 7150, 6590, 6040),
        *(5370, 4550, 3720, 2960, 2210, 1520, 910, 440, 150, 40, 5),
    ],
    # The 2013 European standard population.
    "esp2013": [
        *(1000, 4000, 5500, 5500, 5500, 6000, 6000, 6500, 7000, 7000, 7000),
        *(7000, 6500, 6000, 5500, 5000, 4000, 2500, 1500, 800, 200),
    ],
}


def standard_persons(name: str, by: Stratifiers) -> dict[str, float]:
    """For each age band. A band that divides a group of the standard takes its share by years."""
    persons = _PERSONS[name]
    edges, younger = [*_EDGES[: len(persons)], _EDGES[-1]], np.cumsum([0, *persons])
    return {
        band: float(np.diff(np.interp(ages, edges, younger))[0])
        for band, ages in by.age_spans.items()
    }
