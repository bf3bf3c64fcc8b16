"""The icon in the system tray: the state, whether the camera is on, and a menu."""

from cortex.focus.tray.tray import Tray

__all__ = ["Tray"]
