"""How long the user has worked without a rest."""

from cortex.focus.sense import ramp

BREAK_DUE_SECONDS = 45 * 60
# Seconds with no sign of anyone. The signals outlast the last input by a minute, so add one for time without input.
_STILL_THERE_SECONDS, _REST_BEGINS_SECONDS, _FULL_REST_SECONDS = 60, 120, 240


class WorkTime:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._away: float = _FULL_REST_SECONDS
        self._on_leaving = 0.0

    @property
    def present(self) -> bool:
        """A short stillness is reading or thinking, and no pause."""
        return self._away < _STILL_THERE_SECONDS

    def update(self, seen: bool, seconds: float) -> None:
        """A full rest earns all the time back, however long the work before it was, and a shorter one a share."""
        self._away = 0.0 if seen else self._away + seconds
        if self.present:
            self.seconds = self._on_leaving = self.seconds + seconds
        else:
            self.seconds = self._on_leaving * ramp(self._away, _FULL_REST_SECONDS, _REST_BEGINS_SECONDS)

    def reset(self) -> None:
        self.seconds = self._on_leaving = 0.0
