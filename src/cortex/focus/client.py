"""Calls the running daemon's endpoint. It imports nothing heavy, since a shell hook runs it after each failure."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from cortex.errors import CortexError, InputError
from cortex.focus.control import Control

_PATIENCE_SECONDS = 30


class NotRunning(CortexError):
    def __init__(self) -> None:
        super().__init__("Focus is not running. Start it with `cortex focus start`.")


def post(path: str, **document: Any) -> dict[str, Any]:
    """The lock is checked first: after a crash, the port in the file may be another program's."""
    if not (folder := Control().status().get("folder")):
        raise NotRunning
    try:
        endpoint = json.loads(Path(folder, "endpoint.json").read_bytes())
        headers = {"Authorization": f"Bearer {endpoint['token']}", "Content-Type": "application/json"}
        with closing(HTTPConnection(endpoint["url"].removeprefix("http://"), timeout=_PATIENCE_SECONDS)) as line:
            line.request("POST", path, json.dumps(document, ensure_ascii=False).encode(errors="replace"), headers)
            response = line.getresponse()
            reply: dict[str, Any] = json.loads(response.read())
    except (OSError, HTTPException, ValueError) as error:
        raise CortexError(f"Focus is running and does not answer: {error}") from None
    if response.status != 200:
        raise InputError(reply["error"])
    return reply
