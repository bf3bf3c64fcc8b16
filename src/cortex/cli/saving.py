"""Saves a certificate where --certificate says."""

import json
from pathlib import Path
from typing import Any

from cortex import progress
from cortex.errors import InputError


def check_overwritable(file: Path) -> None:
    """`--certificate notes.md`, with the file's name forgotten, must not cost the user their notes."""
    from cortex import verify

    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"The certificate cannot be saved as {file}: name a file in a folder that exists.")
    if file.is_file() and file.stat().st_size:
        try:
            ours = verify.load(file).get("format") in verify.FORMATS
        except verify.Invalid:
            ours = False
        if not ours:
            raise InputError(f"{file} exists and is not a certificate, so it will not be overwritten.")


def save_certificate(certificate: dict[str, Any] | None, file: Path) -> None:
    if certificate:
        file.write_text(json.dumps(certificate, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        progress.note(f"Saved {file}. It shows each quote's whole paragraph: `cortex verify` prints all it reveals.")
    else:
        progress.note(f"There is nothing to certify, so {file} was not written.")
