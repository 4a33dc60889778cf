"""One thing that is watched at one site, and when it is worth an alarm."""

from dataclasses import dataclass, replace
from datetime import date

# How large a move must be to matter. Every value is 0 for no change, and at most 1.
THRESHOLDS = {
    "volume": 0.5,
    "note_volume": 0.5,
    "note_types": 0.8,
    "unseen_codes": 0.25,
    "vocabulary": 0.05,
    "score": 0.3,
}
# A fall in volume that lasts a quarter or more is no holiday, and matters sooner.
LASTING_THRESHOLD = 0.3
# The chance of any alarm from noise alone, shared out over all of a run's signals and sites.
FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True)
class Signal:
    name: str
    detail: str
    # All three are None when there is too little to judge by.
    since: date | None = None
    value: float | None = None
    p_value: float | None = None
    is_lasting: bool = False

    @property
    def threshold(self) -> float:
        return LASTING_THRESHOLD if self.is_lasting else THRESHOLDS[self.name]

    def is_alarm(self, judged: int) -> bool:
        """Both large enough to matter and too large for chance, among `judged` signals."""
        if self.value is None or self.p_value is None:
            return False
        return self.value >= self.threshold and self.p_value * judged < FALSE_ALARM_RATE


def worst(signals: list[Signal]) -> Signal:
    """Of several looks at one signal: the surest that is large enough, else the surest of all."""
    chosen = min(signals, key=lambda s: ((s.value or 0) < s.threshold, s.p_value))
    p_value = min(1.0, (chosen.p_value or 0) * len(signals))
    return replace(chosen, p_value=p_value)
