"""The Fences: what decides whether a claim may be said, and the certificate that lets others check."""

from cortex.memory.fences.certificate import ClosedClaim, ClosedConnection, Span, certify, public_key
from cortex.memory.fences.claims import Fence, widen

__all__ = ["ClosedClaim", "ClosedConnection", "Fence", "Span", "certify", "public_key", "widen"]
