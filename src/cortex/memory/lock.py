"""Reads cortex.lock, the one home of the memory's tuned numbers and pinned models."""

import hashlib
import tomllib
from pathlib import Path
from types import SimpleNamespace

_TEXT = Path(__file__).with_name("cortex.lock").read_text(encoding="utf-8")

LOCK = SimpleNamespace(**{name: SimpleNamespace(**section) for name, section in tomllib.loads(_TEXT).items()})
LOCK_DIGEST = hashlib.sha256(_TEXT.encode()).hexdigest()
