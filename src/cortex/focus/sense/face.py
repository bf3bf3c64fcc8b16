"""Finds a face and follows its 468 landmarks, with Google's detector and mesh on LiteRT."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cortex.focus.sense.models import DETECTOR, MESH
from cortex.focus.sense.signals import Floats, Image

LANDMARKS = 468
OUTER_EYE_CORNERS = [33, 263]
_DETECTOR_SIDE, _MESH_SIDE = 128, 192
_MARGIN = 1.5  # the mesh expects a crop this many times the face
_RECOUNT_SECONDS = 1.0
_JOLT = 0.03  # of the crop's side, from one frame to the next
_MOST_PASSES = 4
_RIVAL_SIZE = 0.7  # a smaller face is in the background, and is not the user's
_ANCHORS = np.array(
    [
        ((column + 0.5) * _DETECTOR_SIDE / cells, (row + 0.5) * _DETECTOR_SIDE / cells)
        for cells, anchors_a_cell in ((16, 2), (8, 6))
        for row in range(cells)
        for column in range(cells)
        for _ in range(anchors_a_cell)
    ]
)


@dataclass(frozen=True)
class Square:
    """A turned square in the picture."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def around_face(cls, centre: Floats, size: float, eyes: Floats) -> "Square":
        (x, y), ((left_x, left_y), (right_x, right_y)) = centre.tolist(), eyes.tolist()
        return cls(x, y, _MARGIN * size, math.atan2(right_y - left_y, right_x - left_x))

    def cut(self, frame: Image, pixels: int) -> Image:
        """Its contents, upright, at `pixels` a side."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(frame, self._matrix(pixels), (pixels, pixels), flags=flags), np.uint8)

    def place(self, points: Floats, pixels: int) -> Floats:
        """Where points of such a cut lie in the picture."""
        matrix = self._matrix(pixels)
        placed: Floats = points @ matrix[:, :2].T + matrix[:, 2]
        return placed

    def distance(self, other: "Square") -> float:
        """How far apart their centres are, in sides."""
        return math.hypot(self.x - other.x, self.y - other.y) / self.side

    def _matrix(self, pixels: int) -> Floats:
        cos, sin = self.side * math.cos(self.angle), self.side * math.sin(self.angle)
        left, top = self.x - (cos - sin) / 2, self.y - (sin + cos) / 2
        return np.array([[cos / pixels, -sin / pixels, left], [sin / pixels, cos / pixels, top]])


def bounds(points: Floats) -> list[float]:
    """Left, top, right and bottom."""
    rows = np.ascontiguousarray(points.T)  # to reduce down two columns is several times slower
    return [*rows.min(axis=1).tolist(), *rows.max(axis=1).tolist()]


def _close_ups(width: int, height: int) -> list[Square]:
    """Views that overlap by half, the middle ones first. Only a large picture has the detail for the closer ones."""
    longest, views = max(width, height), []
    for zoom in (2, 4) if longest >= 1280 else (2,):
        side = longest / zoom
        xs, ys = (np.linspace(side / 2, span - side / 2, math.ceil(2 * span / side)) for span in (width, height))
        grid = [Square(x, y, side) for y in ys.tolist() for x in xs.tolist()]
        views += sorted(grid, key=Square(width / 2, height / 2, side).distance)
    return views


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """LiteRT announces its CPU library from C++, and has no switch for that."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


class _Network:
    """Takes a picture, and gives numbers and how sure it is of them (as logits)."""

    def __init__(self, model: bytes, darkest: float) -> None:
        self._darkest = darkest
        self._interpreter = Interpreter(model_content=model, num_threads=1)
        with _stderr_muted():
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, picture: Image) -> tuple[Floats, Floats]:
        rgb = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
        scaled = cv2.addWeighted(rgb, (1 - self._darkest) / 255, rgb, 0, self._darkest, dtype=cv2.CV_32F)  # one pass
        self._interpreter.set_tensor(self._input, scaled[None])
        self._interpreter.invoke()
        numbers, logits = map(self._interpreter.get_tensor, self._outputs)
        return numbers, logits.ravel()


class FaceTracker:
    def __init__(self, models: dict[str, bytes]) -> None:
        self._detector, self._mesh = _Network(models[DETECTOR], darkest=-1), _Network(models[MESH], darkest=0)
        self._counted_at = -math.inf
        self._close_ups: Iterator[Square] | None = None
        self.crop: Square | None = None
        self.crowded = False  # whether a second face could as well be the user's

    def landmarks(self, frame: Image, t: float) -> Floats | None:
        """Each landmark's x, y and depth in pixels. The mesh runs on every frame, the detector once a second."""
        if self.crop is None or abs(t - self._counted_at) >= _RECOUNT_SECONDS:
            self._counted_at = t
            self._choose(self._search(frame))
        for _ in range(_MOST_PASSES):  # after a jolt the crop is off centre, and bent landmarks would pass for a blink
            before, points = self.crop, self._follow(frame)
            if not (before and self.crop and before.distance(self.crop) > _JOLT):
                break
        return points

    def _follow(self, frame: Image) -> Floats | None:
        """Run the mesh on the crop, and move the crop to the face."""
        if (crop := self.crop) is None:
            return None
        numbers, presence = self._mesh(crop.cut(frame, _MESH_SIDE))
        if presence[0] < 0:
            self.crop = None
            return None
        mesh = numbers.reshape(-1, 3)
        points = np.empty(mesh.shape)
        points[:, :2], points[:, 2] = crop.place(mesh[:, :2], _MESH_SIDE), mesh[:, 2] * crop.side / _MESH_SIDE

        low, high = np.array(bounds(mesh[:, :2]), mesh.dtype).reshape(2, 2)
        size = float((high - low).max()) * crop.side / _MESH_SIDE
        ideal = Square.around_face(crop.place((low + high) / 2, _MESH_SIDE), size, points[OUTER_EYE_CORNERS, :2])
        # A crop that chased every twitch of its own landmarks would feed back, and shake a still face.
        if max(crop.distance(ideal), abs(ideal.side / crop.side - 1) / 2, abs(ideal.angle - crop.angle) / 3) > 0.015:
            self.crop = ideal
        return points

    def _choose(self, faces: list[Square]) -> None:
        """Follow the largest face."""
        if faces and (self.crop is None or faces[0].side * _RIVAL_SIZE > self.crop.side):
            self.crop = faces[0]
        crop = self.crop
        self.crowded = crop is not None and any(
            crop.distance(face) > 0.4 and face.side > _RIVAL_SIZE * crop.side for face in faces
        )

    def _search(self, frame: Image) -> list[Square]:
        height, width = frame.shape[:2]
        faces = self._detect(frame, Square(width / 2, height / 2, max(width, height)))
        if not faces and self.crop is None:  # a distant face shows only in a close-up: try one each frame
            self._close_ups = self._close_ups or cycle(_close_ups(width, height))
            faces = self._detect(frame, next(self._close_ups))
        return sorted(faces, key=lambda face: -face.side)

    def _detect(self, frame: Image, view: Square) -> list[Square]:
        numbers, logits = self._detector(view.cut(frame, _DETECTOR_SIDE))
        faces: list[Square] = []
        for anchor in sorted(np.flatnonzero(logits > 0.4), key=lambda anchor: -logits[anchor]):
            centre, size, *eyes = numbers[0, anchor, :8].reshape(4, 2)
            placed = view.place(np.array([centre, *eyes]) + _ANCHORS[anchor], _DETECTOR_SIDE)
            face = Square.around_face(placed[0], float(size.max()) * view.side / _DETECTOR_SIDE, placed[1:])
            if all(other.distance(face) > 0.3 for other in faces):
                faces.append(face)
        return faces
