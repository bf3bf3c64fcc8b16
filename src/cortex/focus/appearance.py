"""How states and lengths of time are put to the user, in the tray and the report alike."""

from typing import NamedTuple


class Appearance(NamedTuple):
    name: str
    colour: str  # never red, which is kept for the camera


STATES = {
    "FLOW": Appearance("In flow", "#2e9e5b"),
    "HYPER": Appearance("Overloaded", "#e8890c"),
    "HYPO": Appearance("Drowsy", "#3f5fd9"),
    "RECOVERY": Appearance("Calming down", "#4fc3d0"),
    "unknown": Appearance("No clear state", "#9aa0a8"),
}


def duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return " ".join([f"{hours} h"] * bool(hours) + [f"{minutes} min"] * bool(minutes)) or "under 1 min"
