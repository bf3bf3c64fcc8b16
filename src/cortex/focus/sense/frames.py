"""Reduces a video frame to a sample: skin colours, the eyes' opening and the head's pose. The frame is not kept."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise

import cv2
import numpy as np

from cortex.focus.sense.eye_change import EyeChange
from cortex.focus.sense.face import LANDMARKS, OUTER_EYE_CORNERS, FaceTracker, Square, bounds
from cortex.focus.sense.models import face_models
from cortex.focus.sense.sample import Head, Sample
from cortex.focus.sense.signals import Floats, Image
from cortex.settings import FocusSettings

NO_FACE = "No face is in view."
TOO_DARK = "It is too dark to read your face. Turn on a light."
TWO_FACES = "Two faces are in view, so neither is read."

# Outlines, as landmark numbers. "Left" is the picture's left.
_FOREHEAD = [54, 103, 67, 109, 10, 338, 297, 332, 284, 298, 334, 296, 336, 9, 107, 66, 105, 68]
_LEFT_CHEEK = [116, 117, 118, 119, 100, 142, 203, 206, 216, 212, 214, 192, 213, 147, 123]
_RIGHT_CHEEK = [345, 346, 347, 348, 329, 371, 423, 426, 436, 432, 434, 416, 433, 376, 352]
_FACE = [10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377]
_FACE += [152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109]
_NOT_SKIN = (
    [70, 63, 105, 66, 107, 55, 244, 233, 231, 229, 31, 35],  # the left eye and brow
    [300, 293, 334, 296, 336, 285, 464, 453, 451, 449, 261, 265],
    [61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91],  # the lips
)
_REGIONS = (_FOREHEAD, _LEFT_CHEEK, _RIGHT_CHEEK, _FACE)
# This runs for each frame, where the number of NumPy calls is the cost. So all outlines are gathered in one.
_OUTLINES = np.concatenate([*_REGIONS, *_NOT_SKIN])
_SPANS = [slice(*ends) for ends in pairwise(accumulate(map(len, (*_REGIONS, *_NOT_SKIN)), initial=0))]
_REGION_SPANS, _HOLE_SPANS = _SPANS[: len(_REGIONS)], _SPANS[len(_REGIONS) :]
_REGION_MEANS = np.array([np.bincount(region, minlength=LANDMARKS) / len(region) for region in _REGIONS])
# For each eye: corner to corner, then two lines from lid to lid (Soukupová and Čech, 2016).
_EYE_LINES = np.array([[(33, 133), (160, 144), (158, 153)], [(362, 263), (385, 380), (387, 373)]])
_TOP, _CHIN = 10, 152
_AXES = np.array([*OUTER_EYE_CORNERS, _TOP, _CHIN])

_DARKEST = 20  # of 255, in the brightest channel
_BURNT_OUT = 245  # in green
_MOST_SKIN_PIXELS = 512  # a taller face is thinned to fit
_REUSE_SECONDS = 0.085  # two frames at 30 a second
_LONGEST_FRAME_SECONDS = 0.05  # from a slower camera, none is reused


class FrameReader:
    def __init__(self, settings: FocusSettings, *, reuse_landmarks: bool = False) -> None:
        """With `reuse_landmarks`, the mesh skips two frames in three, unless the eyes have moved in them."""
        cv2.setNumThreads(1)  # the pictures are small, and waking other cores costs more than it saves
        self._tracker = FaceTracker(face_models(settings.face_models))
        self._patch_size = settings.tscan.size if settings.rppg_method == "tscan" else None
        self._patch_box: Square | None = None
        self._steady: Floats | None = None
        self._reuses = reuse_landmarks and not self._patch_size
        self._last: tuple[Sample, _Skin, EyeChange] | None = None
        self._read_at = -math.inf

    def read(self, frame: Image, t: float) -> Sample:
        before, self._read_at = self._read_at, t
        if self._last and t - before < _LONGEST_FRAME_SECONDS:
            sample, skin, eyes = self._last
            if 0 < t - sample.t < _REUSE_SECONDS and not eyes.changed(frame):
                return Sample(t, skin.colours(frame), sample.ear, sample.centres, sample.head)
        self._last = None
        return self._read_afresh(frame, t)

    def _read_afresh(self, frame: Image, t: float) -> Sample:
        points = self._tracker.landmarks(frame, t)
        if points is None or (crop := self._tracker.crop) is None:
            self._steady = None
            return Sample(t, problem=TOO_DARK if frame[::16, ::16].mean() < _DARKEST else NO_FACE)
        if self._tracker.crowded:
            return Sample(t, problem=TWO_FACES)
        head = _head(points)
        outline = self._steadied(points[:, :2], head.size)
        skin = _Skin(frame, outline)
        colours = skin.colours(frame)
        if not max(colours[-1].tolist()) >= _DARKEST:
            return Sample(t, problem=TOO_DARK)
        eyes = points[_EYE_LINES, :2]
        sample = Sample(t, colours, _eye_aspect_ratio(eyes), _REGION_MEANS @ outline, head)
        if self._reuses:
            self._last = sample, skin, EyeChange(frame, eyes[:, 0])
        return replace(sample, patch=self._patch(frame, crop, self._patch_size)) if self._patch_size else sample

    def _patch(self, frame: Image, crop: Square, size: int) -> Image:
        # TS-CAN reads the change between frames, so its box stays put until the face is about to leave it.
        if self._patch_box is None or self._patch_box.distance(crop) > 0.1:
            self._patch_box = crop
        # Cut large and shrink, so that each pixel is the mean of many and the pulse outlasts the rounding.
        large = self._patch_box.cut(frame, 4 * size)
        return np.asarray(cv2.resize(large, (size, size), interpolation=cv2.INTER_AREA), np.uint8)

    def _steadied(self, points: Floats, size: float) -> Floats:
        """Smooth away the landmarks' tremble, which would shake the regions, but keep up with a real move."""
        if self._steady is None:
            self._steady = points
        move = points - self._steady
        self._steady = self._steady + move * min(1.0, 0.1 + float(np.abs(move).mean()) / (0.02 * size))
        return self._steady


def _eye_aspect_ratio(eyes: Floats) -> float:
    ratios = [math.dist(*lids) / math.dist(*corners) for corners, *openings in eyes.tolist() for lids in openings]
    return sum(ratios) / len(ratios)


def _head(points: Floats) -> Head:
    ends = points[_AXES]
    across, down = (ends[1::2] - ends[::2]).tolist()
    return Head(
        pitch=math.degrees(math.atan2(down[2], math.hypot(down[0], down[1]))),
        yaw=math.degrees(math.atan2(across[2], math.hypot(across[0], across[1]))),
        roll=math.degrees(math.atan2(across[1], across[0])),
        y=float(_REGION_MEANS[-1] @ points[:, 1]),
        size=math.hypot(*down),
    )


class _Skin:
    """The pixels of each region, for these landmarks."""

    def __init__(self, frame: Image, points: Floats) -> None:
        left, top, right, bottom = (max(0, int(edge)) for edge in bounds(points))
        step = (max(right - left, bottom - top) + 2) // _MOST_SKIN_PIXELS + 1
        self._box = np.s_[top : bottom + 2 : step, left : right + 2 : step]
        self._masks: dict[int, tuple[tuple[slice, slice], Image, int]] = {}  # a part of the box, its mask and its area
        sixteenths = ((points.take(_OUTLINES, axis=0) - (left, top)) * 16 / step).astype(np.int32)
        shape = frame[self._box].shape[:2]
        for row, span in enumerate(_REGION_SPANS if all(shape) else ()):
            mask = np.zeros(shape, np.uint8)
            cv2.fillPoly(mask, [sixteenths[span]], 1, shift=4)
            if _REGIONS[row] is _FACE:
                cv2.fillPoly(mask, [sixteenths[hole] for hole in _HOLE_SPANS], 0, shift=4)
            x, y, width, height = cv2.boundingRect(mask)
            if width:
                part = np.s_[y : y + height, x : x + width]
                self._masks[row] = part, mask[part], cv2.countNonZero(mask[part])

    def colours(self, frame: Image) -> Floats:
        """Each region's mean red, green and blue, or NaN for one that is out of the picture or burnt out."""
        face, colours = frame[self._box], [(math.nan, math.nan, math.nan)] * len(_REGIONS)
        for row, (part, mask, area) in self._masks.items():
            blue, green, red, _ = cv2.sumElems(cv2.copyTo(face[part], mask))  # a masked `mean` is three times slower
            blue, green, red = blue / area, green / area, red / area
            if green <= _BURNT_OUT or _REGIONS[row] is _FACE:  # a glare looks steady, and would outweigh the rest
                colours[row] = red, green, blue
        return np.array(colours)
