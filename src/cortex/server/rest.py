"""The REST API: the memory's operations, and the routes that carry whole files."""

import inspect
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import create_model

from cortex import verify
from cortex.errors import InputError
from cortex.memory import Added, Memory
from cortex.server.activity import Task
from cortex.server.guard import UPLOADS
from cortex.server.operations import READINGS, Arguments, InScope, Operations

_UPLOADS_AT_ONCE = 4  # each is held in memory, and those that wait are not read yet
_PIECE_BYTES = 1 << 20
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_CERTIFICATE = {"application/json": {"schema": {"type": "object"}}}

Hex = Annotated[str | None, Query(pattern="^[0-9a-fA-F]{64}$", description="What you expect it to be.")]


@dataclass(frozen=True)
class Tasks:
    tasks: list[Task]


def router(operations: Operations) -> APIRouter:
    routes, memory = APIRouter(tags=["Memory"]), operations.memory
    uploads = operations.lane("uploads", _UPLOADS_AT_ONCE)
    own_key = cache(lambda: memory.status().key)  # the status counts everything that the memory holds
    routes.get("/api/status")(operations.status)
    for name in (*READINGS, "remember", "retire", "consolidate", "checkpoint", "check_witnesses"):
        operation = getattr(operations, name)
        routes.post(f"/api/{name}", name=name, description=inspect.getdoc(operation))(_with_json_body(operation))

    @routes.put(UPLOADS + "{name:path}", openapi_extra={"requestBody": {"required": True, "content": _BYTES}})
    async def upload(name: str, request: Request, scope: InScope = None) -> Added:
        """Add the body as a file, in the format that its name gives. It replaces the last upload of that name."""
        if not name.strip() or name.endswith("/"):
            raise InputError(f"Give the file a name, as in {UPLOADS}notes.md.")
        if "\0" in name:  # it could be neither downloaded nor retired
            raise InputError("A file's name cannot hold a null character.")
        async with uploads.turn():
            return await operations.write(memory.add_bytes, await request.body(), name, scope=scope)

    @routes.get(UPLOADS + "{name:path}", response_class=Response, responses={200: {"content": _BYTES}})
    async def download(name: str) -> Response:
        """A file exactly as it was added, by the name that quotes give it."""
        content = await operations.bulk.run(memory.original, name)
        saved_as = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}"
        headers = {"Content-Disposition": saved_as, "Content-Length": str(len(content))}
        return StreamingResponse(_in_pieces(content), headers=headers, media_type="application/octet-stream")

    @routes.post(
        "/api/verify", name="verify", openapi_extra={"requestBody": {"required": True, "content": _CERTIFICATE}}
    )
    async def verify_certificate(request: Request, root: Hex = None, key: Hex = None) -> Response:
        """Re-check a certificate, or an answer that holds one. This memory's own are checked against its tape too."""
        content = await request.body()
        verdict = await operations.questions.run(lambda: _verdict(memory, own_key(), content, root, key))
        return Response(json.dumps(verdict), media_type="application/json")  # ASCII: a reason may repeat bad Unicode

    @routes.get("/api/activity")
    async def activity() -> Tasks:
        """The slow work in progress, such as a model's download or the reading of a watched folder."""
        return Tasks(operations.activity.tasks())

    return routes


async def _in_pieces(content: bytes) -> AsyncIterator[bytes]:
    """Sent whole, a file would be copied twice more on its way to the socket."""
    for start in range(0, len(content), _PIECE_BYTES):
        yield content[start : start + _PIECE_BYTES]


def _with_json_body(operation: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """An endpoint whose body is the object that the MCP tool of the same name takes."""
    signature = inspect.signature(operation)
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in signature.parameters.items()
    }

    async def endpoint(arguments: Arguments) -> Any:
        return await operation(**dict(arguments))

    body = create_model(f"{operation.__name__.title().replace('_', '')}Request", __base__=Arguments, **fields)
    endpoint.__annotations__ = {"arguments": body, "return": signature.return_annotation}
    return endpoint


def _verdict(memory: Memory, own_key: str, content: bytes, root: str | None, key: str | None) -> dict[str, Any]:
    # The verifier reads files, and its way of parsing one is among its checks.
    with TemporaryDirectory(dir=memory.scratch) as private:
        file, proof = Path(private, "certificate.json"), None
        file.write_bytes(content)
        with suppress(verify.Invalid):  # the verdict then says what is wrong
            if (certificate := verify.load(file)).get("key") == own_key:
                today, linked = _todays_root(memory, certificate)
                if root in (None, today):
                    root, key, proof = today, key or own_key, linked
        return verify.verdict(file, root, key, proof)


def _todays_root(memory: Memory, certificate: dict[str, Any]) -> tuple[str, dict[str, Any] | None]:
    """With the proof that leads to it from a certificate's root, if there is one."""
    try:
        proof = memory.consistency_proof(certificate)
    except InputError:
        return memory.status().root, None
    return proof["root"], proof
