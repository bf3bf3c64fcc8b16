"""What the tray shows, on any system."""

from typing import NamedTuple

from PIL import Image, ImageDraw


class Item(NamedTuple):
    label: str
    choice: str = ""  # without one, it is only there to be read
    card: str = ""


class Look(NamedTuple):
    title: str
    colour: str
    camera_on: bool
    paused: bool
    menu: tuple[Item, ...]

    def picture(self, side: int) -> Image.Image:
        """A disc in the state's colour, with two bars while paused and a red dot while the camera is on."""
        picture = Image.new("RGBA", (128, 128))
        pen = ImageDraw.Draw(picture)
        pen.ellipse((10, 10, 118, 118), self.colour)
        if self.paused:
            pen.rectangle((42, 38, 57, 90), "white")
            pen.rectangle((71, 38, 86, 90), "white")
        if self.camera_on:
            pen.ellipse((64, 64, 127, 127), "red", "white", 9)
        return picture.resize((side, side), Image.Resampling.LANCZOS)
