"""What the pictures share: axes, inks, and the setting of users' text."""

import re
from typing import Any, Literal

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from rich.cells import cell_len, set_cell_size
lazy from matplotlib import pyplot

from affinitas.plot.scale import Compressed, labelled

INK, FAINT, RULE = "#22272e", "#6b7480", "#d5d9df"
#: Matplotlib's own font has no Chinese, Japanese or Korean.
_WIDE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB"),
    *("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"),
)
#: Characters that no font draws, and that would leave an SVG file unreadable.
_UNDRAWABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def axes(ax: Axes | None, size: tuple[float, float] = (8, 6)) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(RULE)
    ax.tick_params(which="both", color=RULE, labelcolor=FAINT, labelsize=9)
    return ax


def label_axis(ax: Axes, which: Literal["x", "y"], name: str, scale: Compressed | None) -> None:
    """Give an axis its name, and its scale if that is not linear."""
    axis, name = ax.xaxis if which == "x" else ax.yaxis, short(name, 80)
    if scale:
        rescale = ax.set_xscale if which == "x" else ax.set_yscale
        rescale("function", functions=(scale.forward, scale.inverse))
        axis.set_ticks(scale.ticks())
        axis.set_major_formatter("{x:,.12g}")
    axis.set_label_text(labelled(name, scale), **verbatim())


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=11)


def verbatim() -> dict[str, Any]:
    """Text properties under which `$`, `_` and any script are drawn as they are."""
    installed = set(font_manager.get_font_names())
    families = [*rcParams["font.family"], *(name for name in _WIDE_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def short(name: object, width: int = 28) -> str:
    """One line of at most `width` cells, of which a Chinese character takes two."""
    text = _UNDRAWABLE.sub("\ufffd", " ".join(str(name).split()))
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
