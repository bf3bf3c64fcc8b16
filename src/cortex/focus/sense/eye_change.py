"""Tells whether the eyes look different in a later frame, at a small fraction of the face mesh's cost."""

import cv2
import numpy as np

from cortex.focus.sense.signals import Floats, Image

_CELLS = (6, 4)  # across and down each eye: few enough that a camera's noise averages out
_LEAST_CHANGE = 0.03  # of the mean brightness


class EyeChange:
    def __init__(self, frame: Image, corners: Floats) -> None:
        """`corners` holds the x and y of each eye's two corners."""
        self._shape, self._boxes = frame.shape, []
        for (x1, y1), (x2, y2) in corners.tolist():
            x, y, width = (x1 + x2) / 2, (y1 + y2) / 2, abs(x2 - x1)
            self._boxes.append(np.s_[_span(y, width / 3), _span(x, width / 2)])
        self._cells = self._shrunk(frame)

    def changed(self, frame: Image) -> bool:
        """True too where it cannot tell, as when an eye is out of the picture."""
        if self._cells is None or frame.shape != self._shape or (cells := self._shrunk(frame)) is None:
            return True
        return cv2.norm(cells, self._cells, cv2.NORM_L1) >= _LEAST_CHANGE * cv2.norm(self._cells, cv2.NORM_L1)

    def _shrunk(self, frame: Image) -> Image | None:
        eyes = [frame[box] for box in self._boxes]
        if not all(eye.size for eye in eyes):
            return None
        return np.concatenate([cv2.resize(eye, _CELLS, interpolation=cv2.INTER_AREA) for eye in eyes], dtype=np.uint8)


def _span(middle: float, reach: float) -> slice:
    return slice(max(0, round(middle - reach)), max(0, round(middle + reach)))
