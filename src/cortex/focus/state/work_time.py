"""How long the user has worked without a rest."""

BREAK_DUE_SECONDS = 45 * 60
# The signals already outlast the last input by a minute, so these come to two minutes and five without any.
_STILL_THERE_SECONDS, _FULL_REST_SECONDS = 60, 240


class WorkTime:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._away = _FULL_REST_SECONDS + 0.0
        self._on_leaving = 0.0

    @property
    def present(self) -> bool:
        """A short stillness is reading or thinking, and no pause."""
        return self._away < _STILL_THERE_SECONDS

    def update(self, seen: bool, seconds: float) -> None:
        """A pause earns the time back in proportion to its length, however long the work before it was."""
        self._away = 0.0 if seen else self._away + seconds
        if self.present:
            self.seconds = self._on_leaving = self.seconds + seconds
        else:
            self.seconds = self._on_leaving * max(0.0, 1 - self._away / _FULL_REST_SECONDS)

    def reset(self) -> None:
        self.seconds = self._on_leaving = 0.0
