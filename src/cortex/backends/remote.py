"""What the backends behind an SDK share. Retries and their waits are left to the SDK."""

from abc import abstractmethod
from typing import Any

import httpx2

from cortex.backends.protocol import Backend, FinishReason, Pieces, Request
from cortex.backends.stops import until
from cortex.errors import CortexError, ModelError
from cortex.network import Transport
from cortex.settings import BackendSettings

_CONNECT_SECONDS = 5  # both SDKs' own default
_QUOTED = 400  # characters of a server's message


class RemoteBackend(Backend):
    _section: str  # where the settings keep this service's key and address
    _client: Any

    def __init__(self, service: str, model: str, key: str | None, settings: BackendSettings) -> None:
        self.name, self._model, self._key = f"{service}:{model}", model, key
        self._seconds = settings.timeout_seconds
        self._limits: dict[str, Any] = {
            "timeout": httpx2.Timeout(self._seconds, connect=min(self._seconds, _CONNECT_SECONDS)),
            "max_retries": settings.retries,
            "http_client": httpx2.Client(transport=Transport(), follow_redirects=True),  # as the SDKs' own do
        }

    @abstractmethod
    def _ask(self, request: Request) -> Pieces:
        """One request through the SDK, which may raise anything."""

    def write(self, request: Request) -> Pieces:
        try:
            return (yield from until(request.stop, self._ask(request)))
        except CortexError:
            raise
        except Exception as error:  # the SDKs pass on those of httpx2, botocore and google-auth, and builtin ones
            message = self._explain(error)
            # Some servers quote the key that they reject, so neither the message nor the cause may carry it.
            raise ModelError(message.replace(self._key, "***") if self._key else message) from None

    def _ended(self, reason: FinishReason | None) -> FinishReason:
        """Neither SDK complains of a stream that just stops, and half a reply must not pass for a whole one."""
        if reason is None:
            raise ModelError(
                f"The reply of {self.name} broke off before its end, or {self._section}.base_url is not a chat API."
            )
        return reason

    def _explain(self, error: Exception) -> str:
        host = self._client.base_url.netloc.decode()
        cause = error if isinstance(error, httpx2.TransportError) else error.__cause__
        if isinstance(cause, httpx2.ProxyError):
            return f"Could not reach {host} for {self.name} through your proxy: {cause}."
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"Could not reach {host} for {self.name}: {cause}. Check {self._section}.base_url."
        if isinstance(cause, httpx2.TimeoutException):
            return f"{self.name} timed out: {host} was silent for {self._seconds:g} s (backends.timeout_seconds)."
        if isinstance(cause, httpx2.TransportError):
            return f"The reply of {self.name} broke off: {cause}"
        status, body = getattr(error, "status_code", 0), getattr(error, "body", None)
        details = body.get("error", body) if isinstance(body, dict) else None
        said = str(details.get("message", error) if isinstance(details, dict) else error)[:_QUOTED]
        advice = f" Check {self._section}.key." if status in (401, 403) else ""
        return f"{self.name} failed{f' with status {status}' * (status >= 400)}: {said.rstrip('.')}.{advice}"
