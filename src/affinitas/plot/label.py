"""A name above a point, for pictures with more names than room."""

from typing import Any

from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from affinitas.plot.style import INK


class Label(Annotation):
    """Gives way to earlier labels at each drawing, so any size or zoom stays legible."""

    def __init__(self, name: str, point: Any, lift: float, taken: list[Bbox], **text: Any):
        plate = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.8}
        super().__init__(name, point, (0, lift), textcoords="offset points", bbox=plate, **text)
        self.set(ha="center", va="bottom", size=8, color=INK, zorder=4, in_layout=False)
        self._taken, self._place = taken, len(taken)
        taken.append(Bbox.unit())

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        frame, lift = self.axes.bbox, self.xyann[1]
        self.xyann = 0, lift
        box = self.get_window_extent(renderer).padded(3)
        shift = max(frame.x0 - box.x0, 0) + min(frame.x1 - box.x1, 0)
        self.xyann, box = (72 * shift / self.axes.figure.dpi, lift), box.translated(shift, 0)
        free = not any(map(box.overlaps, self._taken[: self._place]))
        self._taken[self._place] = box if free else Bbox.unit()
        if free:
            super().draw(renderer)
