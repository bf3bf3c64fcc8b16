"""The named numbers that the state is judged on. One that could not be measured is absent, never zero."""

from cortex.focus.sense import Activity, Body

Signals = dict[str, float]

_OF_HRV = ("rmssd", "sdnn", "pnn50", "sd1", "sd2", "lf_hf", "sample_entropy")
_OF_EYES = ("blink_rate", "blink_duration", "perclos_60s", "ear_variance", "open_ear")
_OF_POSTURE = ("slump", "lean", "pitch", "yaw", "roll")
_OF_INPUT = (
    *("active_share", "key_variability", "correction_rate"),
    *("mouse_variability", "mouse_reversals", "scroll_back_rate", "switch_rate"),
)
VITAL_SIGNS = ("heart_rate", "breath_rate", *_OF_HRV)


def signals_from(body: Body | None, activity: Activity | None) -> Signals:
    found: dict[str, float | None] = {}
    if body:
        found["heart_rate"] = body.window.heart_rate if body.window else None
        found["breath_rate"] = body.breath.rate if body.breath else None
        found |= _named(body.hrv, _OF_HRV) | _named(body.eyes, _OF_EYES) | _named(body.posture, _OF_POSTURE)
    in_view = body is not None and body.posture is not None
    # With no face and a minute without input, the user is away, which says nothing of their state.
    if activity and (in_view or activity.active_share):
        found |= _named(activity, _OF_INPUT)
    return {name: value for name, value in found.items() if value is not None}


def shows_someone(signals: Signals) -> bool:
    """A cluttered browser is the one signal that needs nobody at the desk."""
    return bool(signals.keys() - {"complexity"})


def _named(part: object, names: tuple[str, ...]) -> dict[str, float | None]:
    return {name: getattr(part, name) for name in names} if part else {}
