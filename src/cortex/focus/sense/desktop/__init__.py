"""What the desktop can tell: input as it happens, the window in front, a call, a full or locked screen."""

from cortex.focus.sense.desktop.watcher import Desktop

__all__ = ["Desktop"]
