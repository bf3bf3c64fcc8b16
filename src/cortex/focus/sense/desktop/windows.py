"""Asks Windows. Each answer is None where it cannot be had."""

import ctypes
import sys
from pathlib import Path

assert sys.platform == "win32"

import winreg  # noqa: E402  (it exists only past that check)

_MICROPHONE_USERS = r"Software\Microsoft\Windows\CurrentVersion\CapabilityAccessManager\ConsentStore\microphone"
_THIS_SESSION, _SESSION_INFO_EX = -1, 25
_LOCKED = 0
_QUERY_LIMITED_INFORMATION = 0x1000
_BUSY = (2, 3, 4)  # QUNS_BUSY, QUNS_RUNNING_D3D_FULL_SCREEN, QUNS_PRESENTATION_MODE


def input_problem() -> str | None:
    return None


def front_window() -> int | None:
    return int(ctypes.windll.user32.GetForegroundWindow()) or None


def application(window: int) -> str | None:
    kernel, process_id = ctypes.windll.kernel32, ctypes.c_uint32()
    ctypes.windll.user32.GetWindowThreadProcessId(window, ctypes.byref(process_id))
    if not (process := kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, process_id)):
        return None
    path, size = ctypes.create_unicode_buffer(1024), ctypes.c_uint32(1024)
    named = kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(size))
    kernel.CloseHandle(process)
    return Path(path.value).stem if named else None


def full_screen(front: int) -> bool | None:
    state = ctypes.c_int()
    return None if ctypes.windll.shell32.SHQueryUserNotificationState(ctypes.byref(state)) else state.value in _BUSY


def screen_locked() -> bool | None:
    sessions, info, size = ctypes.windll.wtsapi32, ctypes.POINTER(ctypes.c_int32)(), ctypes.c_uint32()
    if not sessions.WTSQuerySessionInformationW(
        None, _THIS_SESSION, _SESSION_INFO_EX, ctypes.byref(info), ctypes.byref(size)
    ):
        return None
    flags = info[4]  # WTSINFOEX begins: level, padding, session id, session state, session flags
    sessions.WTSFreeMemory(info)
    return bool(flags == _LOCKED)


def microphone_in_use() -> bool | None:
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, _MICROPHONE_USERS) as users:
        return _still_recording(users)


def _still_recording(key: winreg.HKEYType) -> bool:
    """Whether any program under this key has started to use the microphone and has not stopped."""
    children, value_count, _ = winreg.QueryInfoKey(key)
    values = dict(winreg.EnumValue(key, index)[:2] for index in range(value_count))
    if values.get("LastUsedTimeStart") and values.get("LastUsedTimeStop") == 0:
        return True
    return any(_still_recording(winreg.OpenKey(key, winreg.EnumKey(key, index))) for index in range(children))
