"""How long the user has worked without a rest."""

import math
from collections.abc import Sequence

from cortex.focus.sense import ramp

BREAK_DUE_SECONDS = 45 * 60
# Seconds with no sign of anyone. The signals outlast the last input by a minute, so add one for time without input.
_STILL_THERE_SECONDS, _REST_BEGINS_SECONDS, _FULL_REST_SECONDS = 60, 120, 240
# Someone who reads slowly with no camera gives no sign for minutes, so their pauses must be longer to count.
_UNSEEN_SHARES, _MOST_STRETCH = (0.05, 0.2), 3
_RECENT_SECONDS = 600


class WorkTime:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._away = math.inf
        self._on_leaving = 0.0
        self._unseen_share = 0.0  # of recent work

    @property
    def present(self) -> bool:
        """A short stillness is reading or thinking, and no pause."""
        return self._pause < _STILL_THERE_SECONDS

    def update(self, seen: bool, seconds: float) -> None:
        """A full rest earns all the time back, however long the work before it was, and a shorter one a share."""
        if seen:
            if self._pause < _FULL_REST_SECONDS:
                self._unseen_share = 1 - (1 - self._unseen_share) * math.exp(-self._away / _RECENT_SECONDS)
            self._unseen_share *= math.exp(-seconds / _RECENT_SECONDS)
        self._away = 0.0 if seen else self._away + seconds
        if self.present:
            self.seconds = self._on_leaving = self.seconds + seconds
        else:
            self.seconds = self._on_leaving * ramp(self._pause, _FULL_REST_SECONDS, _REST_BEGINS_SECONDS)

    def replay(self, spells: Sequence[tuple[float, float]], now: float) -> None:
        """Live through these earlier spells at work, each a start and an end, and the time since the last."""
        for index, (start, end) in enumerate(spells):
            if index:  # a spell outlasts the last sign of anyone
                self.update(False, start - spells[index - 1][1] + _STILL_THERE_SECONDS)
            self.update(True, end - start)
        if spells:
            self.update(False, now - spells[-1][1])

    def reset(self) -> None:
        self.seconds = self._on_leaving = 0.0

    @property
    def _pause(self) -> float:
        """The time away, discounted by how often this person has lately been still at their work."""
        return self._away / (1 + (_MOST_STRETCH - 1) * ramp(self._unseen_share, *_UNSEEN_SHARES))
