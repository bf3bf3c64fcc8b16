import io
import zipfile

import pytest
from PIL import Image, ImageDraw, ImageFont

from cortex.memory.ingest.formats import read
from cortex.memory.tape import Unread


@pytest.fixture
def documents():
    """Reads a file, of which every part must be readable."""

    def documents(name, content):
        found = list(read(name, content.encode() if isinstance(content, str) else content))
        assert [each for each in found if isinstance(each, Unread)] == []
        return found

    return documents


@pytest.fixture
def texts(documents):
    return lambda name, content: [document.text for document in documents(name, content)]


@pytest.fixture
def zipped():
    def zipped(members):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return zipped


@pytest.fixture
def picture():
    def picture(text, size=(1200, 400), degrees=0, format="PNG"):
        image = Image.new("L", size, 255)
        ImageDraw.Draw(image).multiline_text((60, 60), text, font=ImageFont.load_default(36), fill=0, spacing=16)
        image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255).save(buffer := io.BytesIO(), format)
        return buffer.getvalue()

    return picture
