"""Real PDFs from Debian's documentation, Office files that LibreOffice saves from it, and simulated scans."""

import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter
from prose import fetch

from cortex.folders import make_private, user_folder

# By name: the package, and the file in it. Another ending is LibreOffice's copy of it.
_FILES = {
    "fhs.pdf": ("debian-policy", "fhs-3.0.pdf.gz"),
    "bzip2.pdf": ("bzip2-doc", "manual.pdf*"),
    "ngspice.pdf": ("ngspice-doc", "manual.pdf*"),
    "reference.pdf": ("debian-reference-en", "debian-reference.en.pdf"),
    "tutorial.pdf": ("packaging-tutorial", "packaging-tutorial.pdf*"),
    "scan.pdf": ("maint-guide", "maint-guide.en.pdf*"),
    "leaders.docx": ("debian-history", "leaders.en.html"),
    "faq.doc": ("debian-faq", "basic-defs.en.html"),
    "fontconfig.odt": ("fontconfig", "fontconfig-user.html"),
    "archive.rtf": ("debian-policy", "ch-archive.html"),
    "releases.xls": ("distro-info-data", "debian.csv"),
}
_SCANNED_PAGES = 11, 12
_DPI = 200


def real_documents() -> Path:
    folder = make_private(user_folder("cache") / "benchmarks") / "documents"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            (made := (scratch := Path(temporary)) / "made").mkdir()
            for name, (package, pattern) in _FILES.items():
                unpacked = scratch / package if (scratch / package).exists() else fetch(package, scratch)
                _save_as(next(file for file in unpacked.rglob(pattern) if not file.is_symlink()), made / name)
            pages = [scanned(made / "scan.pdf", number) for number in _SCANNED_PAGES]
            pages[0].save(made / "scan.pdf", resolution=_DPI, save_all=True, append_images=pages[1:])
            made.rename(folder)
    return folder


def scanned(pdf: Path, index: int) -> Image.Image:
    """At 200 dpi on grey paper, blurred, 2° askew, with noise in every pixel and specks on one in a thousand."""
    random = np.random.default_rng(index)
    page = pypdfium2.PdfDocument(pdf.read_bytes())[index].render(scale=_DPI / 72, grayscale=True).to_pil()
    page = page.rotate(2 * (-1) ** index, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(0.6))
    pixels = np.asarray(page) * 0.8 + 30 + random.normal(0, 15, page.size[::-1])
    pixels[random.random(pixels.shape) < 0.001] = 30
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _save_as(file: Path, target: Path) -> None:
    if target.suffix == ".pdf":
        target.write_bytes(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
        return
    as_text = ["--infilter=HTML (StarWriter)"] * (file.suffix == ".html")
    command = ["soffice", "--headless", *as_text, "--convert-to", target.suffix[1:], file.name]
    subprocess.run(command, cwd=file.parent, check=True, capture_output=True)
    shutil.move(file.with_suffix(target.suffix), target)
