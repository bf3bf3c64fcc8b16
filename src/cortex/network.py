"""The route of every request that holds the user's text: through their proxy, unless it is for this machine."""

from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address

import httpx2


def http_client() -> httpx2.Client:
    return httpx2.Client(transport=Transport())


class Transport(httpx2.BaseTransport):
    """Each request is routed by itself, since an address may come from an SDK's own variables or from a redirect."""

    def __init__(self) -> None:
        self._direct = httpx2.HTTPTransport()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if _is_this_machine(request.url.host):
            return self._direct.handle_request(request)
        return self._by_environment.send(request, stream=True)

    @cached_property
    def _by_environment(self) -> httpx2.Client:
        try:
            return httpx2.Client()
        except (ValueError, httpx2.InvalidURL):  # the message would show the proxy's password
            raise httpx2.ProxyError(
                "HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must each be an http://, https:// or socks5:// address"
            ) from None

    def close(self) -> None:
        self._direct.close()
        if "_by_environment" in vars(self):
            self._by_environment.close()


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0, and people copy it
    return host.removesuffix(".").rpartition(".")[2] == "localhost"
