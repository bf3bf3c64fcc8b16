"""Asks macOS, through the PyObjC that pynput installs. Each answer is None where it cannot be had."""

import ctypes
from typing import Any

import HIServices
import Quartz

_SYSTEM_AUDIO_OBJECT = 1
_MOST_DISPLAYS = 16


def input_problem() -> str | None:
    if HIServices.AXIsProcessTrusted():
        return None
    return "Input is not read. Allow your terminal under Privacy & Security, in Accessibility and Input Monitoring."


def front_window() -> int | None:
    return int(window["kCGWindowNumber"]) if (window := _front()) else None


def application(window: int) -> str | None:
    return str(front["kCGWindowOwnerName"]) if (front := _front()) else None


def full_screen(front: int) -> bool | None:
    if not (window := _front()):
        return None
    _, displays, _ = Quartz.CGGetActiveDisplayList(_MOST_DISPLAYS, None, None)
    bounds, sizes = window["kCGWindowBounds"], [Quartz.CGDisplayBounds(display).size for display in displays]
    return any(bounds["Width"] == size.width and bounds["Height"] == size.height for size in sizes)


def _front() -> Any:
    windows = Quartz.CGWindowListCopyWindowInfo(Quartz.kCGWindowListOptionOnScreenOnly, Quartz.kCGNullWindowID)
    return next((window for window in windows if window["kCGWindowLayer"] == 0), None)


def screen_locked() -> bool | None:
    session = Quartz.CGSessionCopyCurrentDictionary()
    return None if session is None else bool(session.get("CGSSessionScreenIsLocked"))


def microphone_in_use() -> bool | None:
    device = _audio_property(_SYSTEM_AUDIO_OBJECT, b"dIn ")  # kAudioHardwarePropertyDefaultInputDevice
    running = _audio_property(device, b"gone") if device else None  # kAudioDevicePropertyDeviceIsRunningSomewhere
    return None if running is None else bool(running)


def _audio_property(owner: int, selector: bytes) -> int | None:
    core_audio = ctypes.CDLL("/System/Library/Frameworks/CoreAudio.framework/CoreAudio")
    address = (ctypes.c_uint32 * 3)(int.from_bytes(selector), int.from_bytes(b"glob"), 0)
    size, value = ctypes.c_uint32(4), ctypes.c_uint32()
    failed = core_audio.AudioObjectGetPropertyData(owner, address, 0, None, ctypes.byref(size), ctypes.byref(value))
    return None if failed else value.value
