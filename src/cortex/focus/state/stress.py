"""The stress integral: strain added up over time, in spreads times seconds, less credit for rest."""

from cortex.focus.state.signals import Signals

WARNING, BREAK = 400.0, 500.0
RECOVERY_CREDIT = 120.0
CEILING = 600.0
_ORDINARY = 1.5  # spreads; the wobble of a normal day must not add up
_STEEPEST = 3.0  # spreads; a wild reading counts for no more
_DRAIN = 0.4  # a second, at rest or away: five minutes earn one recovery credit


class StressIntegral:
    def __init__(self) -> None:
        self.value = 0.0

    def update(self, scores: Signals, seconds: float) -> None:
        """Strain is HRV below its usual value or, when HRV cannot be trusted, the pulse above its own."""
        name, sign = ("rmssd", -1) if "rmssd" in scores else ("heart_rate", 1)
        strain = sign * scores.get(name, 0.0)
        if strain > _ORDINARY:
            self.value = min(CEILING, self.value + min(strain, _STEEPEST) * seconds)
        else:
            self.credit(_DRAIN * seconds)

    def credit(self, amount: float = RECOVERY_CREDIT) -> None:
        """For a break that was taken."""
        self.value = max(0.0, self.value - amount)


def strain_alerts(strain: float) -> list[str]:
    return ["break_due"] if strain >= BREAK else ["stress_rising"] if strain >= WARNING else []
