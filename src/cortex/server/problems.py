"""Errors over HTTP. All have the form that OpenAI's clients read."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cortex.errors import CortexError, InputError
from cortex.memory import OutOfScope
from cortex.server.lanes import QueueFull

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"X-Should-Retry": "false"},  # or OpenAI's clients would try a failed download twice more
}


@dataclass(frozen=True)
class Fault:
    message: str
    type: str
    param: str | None
    code: str | None


@dataclass(frozen=True)
class Failure:
    error: Fault


FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused. The message says why."},
    503: {"model": Failure, "description": "A model or the memory cannot be used."},
}


class Problem(Exception):
    def __init__(self, status: int, message: str, *, param: str | None = None, code: str | None = None) -> None:
        kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        self.status, self.failure = status, Failure(Fault(message, kind, param, code))

    @staticmethod
    def of(error: Exception) -> "Problem":
        match error:
            case Problem():
                return error
            case RequestValidationError():
                return _invalid(error)
            case HTTPException():
                return Problem(error.status_code, f"{error.detail.removesuffix('.')}.")
            case QueueFull():
                return Problem(429, str(error), code="queue_full")
            case OutOfScope():
                return Problem(403, str(error), code="out_of_scope")
            case InputError():
                return Problem(400, str(error))
            case CortexError() | OSError():
                return Problem(503, str(error))
        return Problem(500, "Cortex failed unexpectedly. The server's output has the details.")

    def json(self) -> str:
        return json.dumps(asdict(self.failure))  # ASCII, as a message may repeat text that is not valid Unicode

    def event(self) -> str:
        """For a stream, where it is too late for a status. OpenAI's clients raise on this."""
        return f"data: {self.json()}\n\n"

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        headers = {**_HEADERS.get(self.status, {}), **(headers or {})}
        return Response(self.json(), self.status, headers, "application/json")


def explain_errors(app: FastAPI) -> None:
    async def respond(request: Request, error: Exception) -> Response:
        return Problem.of(error).response(error.headers if isinstance(error, HTTPException) else None)

    for kind in (Problem, RequestValidationError, HTTPException, CortexError, OSError, Exception):
        app.add_exception_handler(kind, respond)


def _invalid(invalid: RequestValidationError) -> Problem:
    """Of the ways in which a value fails a union, the deepest is the one that was meant."""
    error = max(invalid.errors(), key=lambda each: len(each["loc"]))
    if error["type"] == "json_invalid":
        return Problem(400, f"The body is not valid JSON: {error['ctx']['error']}, at character {error['loc'][1]}.")
    if len(error["loc"]) == 1:
        return Problem(400, "The body must be a JSON object, sent with the header Content-Type: application/json.")
    path = (part for part in error["loc"][1:] if isinstance(part, int) or not _names_a_type(part))
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if error["type"] == "extra_forbidden":
        return Problem(400, f"There is no parameter {name}.", param=name, code="unknown_parameter")
    if error["type"] == "missing":
        return Problem(400, f"The parameter {name} is missing.", param=name, code="missing_required_parameter")
    return Problem(400, f"Bad {name}: {error['msg'].removeprefix('Value error, ')}.", param=name, code="invalid_value")


def _names_a_type(part: str) -> bool:
    """Pydantic puts a union's member into an error's location."""
    return "[" in part or part.removeprefix("constrained-") in ("str", "int") or part == "SubmittedQuote"
