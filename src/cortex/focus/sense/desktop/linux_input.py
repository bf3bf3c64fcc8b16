"""Keys and the pointer from X's RECORD extension, as kinds and times.

No thread wakes for an event. They wait in the socket, stamped by the server, until the loop takes them all at once.
"""

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress

from Xlib import XK, X
from Xlib.display import Display
from Xlib.ext import record

from cortex.focus.sense.activity import InputEvent, Kind

_PACKET = 32  # bytes in a reply's header, and in an event
_REPLY = struct.Struct("=BB2xI8xI")  # type, category, length in words, the server's time
_EVENT = struct.Struct("=BB2xI12xhh4xH2x")  # type, key or button, the server's time, x, y, modifiers
_IS_ERROR, _IS_REPLY = 0, 1
_ENABLE_CONTEXT = 5
_GET_INPUT_FOCUS = struct.pack("=BxH", 43, 1)
_WHEEL: dict[int, Kind] = {4: "scroll_back", 5: "scroll", 6: "scroll", 7: "scroll"}
_WRAP = 2**32  # the server counts milliseconds in 32 bits
_MOST_LAG_SECONDS = 15  # past this, the server's clock has jumped against ours
_ANSWER_SECONDS = 5


class Recorder:
    def __init__(self) -> None:
        display = Display()
        self._corrections = {
            code for key in (XK.XK_BackSpace, XK.XK_Delete) for code, _ in display.keysym_to_keycodes(key)
        }
        self._keypad_delete = display.keysym_to_keycode(XK.XK_KP_Delete)
        nothing = dict.fromkeys(("core_requests", "core_replies", "delivered_events", "errors"), (0, 0))
        wanted = {"ext_requests": (0,) * 4, "ext_replies": (0,) * 4, "client_started": False, "client_died": False}
        wanted |= nothing | {"device_events": (X.KeyPress, X.MotionNotify)}
        context = display.record_create_context(0, [record.AllClients], [wanted])
        display.sync()
        # From here on the connection is read directly: Xlib's parser is too slow for a mouse's stream.
        self._socket: socket.socket = display.display.socket
        self._socket.settimeout(_ANSWER_SECONDS)
        extension = display.display.get_extension_major(record.extname)
        self._socket.sendall(struct.pack("=BBHI", extension, _ENABLE_CONTEXT, 2, context))
        self._unread = self._socket.recv(_PACKET)  # its answer gives the server's time
        self._socket.setblocking(False)
        self._epoch = time.monotonic() - _REPLY.unpack_from(self._unread)[3] / 1000
        self._prompter: socket.socket = Display().display.socket
        self._prompter.setblocking(False)
        self._pointer: tuple[int, int] | None = None
        self.alive = self._unread[0] != _IS_ERROR

    def take(self, now: float) -> list[InputEvent]:
        """The events since the last call, with times on the clock that reads `now`."""
        if not (data := b"".join(self._receive())):
            return []
        recorded = list(_EVENT.iter_unpack(data))
        newest = recorded[-1][2]
        if not 0 <= (lag := time.monotonic() - self._epoch - newest / 1000) <= _MOST_LAG_SECONDS:
            self._epoch, lag = self._epoch + lag, 0
        events = []
        for what, code, stamp, x, y, modifiers in recorded:
            t = now - lag - ((newest - stamp + _WRAP // 2) % _WRAP - _WRAP // 2) / 1000
            if what == X.MotionNotify:
                (last_x, last_y), self._pointer = self._pointer or (x, y), (x, y)
                events.append(InputEvent(t, "move", x - last_x, y - last_y))
            elif what == X.ButtonPress:
                events.append(InputEvent(t, _WHEEL.get(code, "click")))
            elif what == X.KeyPress:  # these lines are the only ones that see a key
                deletes = code in self._corrections or (code == self._keypad_delete and not modifiers & X.Mod2Mask)
                events.append(InputEvent(t, "correction" if deletes else "key"))
        return events

    def prompt(self) -> None:
        """X holds back what it has recorded until it next writes to a client, so ask it something."""
        with suppress(OSError):
            self._prompter.send(_GET_INPUT_FOCUS)
            self._prompter.recv(65536)  # earlier answers, which must not pile up

    def close(self) -> None:
        self._prompter.close()
        self._socket.close()  # the server frees the context with the connection

    def _receive(self) -> Iterator[bytes]:
        """The bodies of the replies that have arrived whole."""
        try:
            while chunk := self._socket.recv(65536):
                self._unread += chunk
            self.alive = False
        except BlockingIOError:
            pass
        except OSError:
            self.alive = False
        data, at = self._unread, 0
        while len(data) - at >= _PACKET:
            what, category, words, _ = _REPLY.unpack_from(data, at)
            end = at + _PACKET + (4 * words if what == _IS_REPLY else 0)  # else it is news of a new keyboard layout
            if end > len(data):
                break
            if what == _IS_REPLY and category == record.FromServer:
                yield data[at + _PACKET : end]
            at = end
        self._unread = data[at:]
