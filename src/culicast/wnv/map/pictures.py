"""Maps and curves as pictures."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray
from PIL import Image

from culicast.core.language import Language, Message
from culicast.core.rasters import Grid
from culicast.core.steps import Step
from culicast.wnv.map.params import THRESHOLD
from culicast.wnv.map.season import NO_DATA

Classes = NDArray[np.uint8]  # places in a legend, from 1; 0 is no data
_FRAME_MS, _LAST_FRAME_MS = 700, 2500


@dataclass(frozen=True)
class Legend:
    title: str
    labels: Sequence[str]
    colours: Sequence[str]

    @property
    def palette(self) -> NDArray[np.uint8]:
        return np.rint(255 * to_rgba_array(["none", *self.colours])).astype(np.uint8)


SUITABILITY = Legend(
    Message("Suitability"),
    [
        *(
            Message("{low:.1f}\N{EN DASH}{high:.1f}", low=n / 10, high=(n + 1) / 10)
            for n in range(10)
        ),
        Message("masked, low"),
        Message("masked, high"),
    ],
    # The hue turns at the threshold. Each is darker than the last, so that it prints in grey.
    "#eef3f6 #dfeaf0 #cde0e8 #c3d7cb #d3ce90 #f5ab4d #ee8138 #d9532e #ab211d #640d19".split()
    + "#d3cbe3 #625a78".split(),
)


def _ramp(name: str, count: int) -> list[str]:
    return [to_hex(colour) for colour in colormaps[name](np.linspace(0.2, 0.95, count))]


def duration_legend(steps: Sequence[Step]) -> Legend:
    labels = [str(count) for count in range(len(steps) + 1)]
    title = Message("Steps above {threshold}", threshold=THRESHOLD)
    return Legend(title, labels, ["#eef3f6", *_ramp("YlOrRd", len(steps))])


def onset_legend(steps: Sequence[Step]) -> Legend:
    """Its classes are no onset, and then every step from the first to the last but one."""
    days = [(steps[0] + n).start for n in range(steps[-1].index - steps[0].index)]
    labels = [Message("no onset"), *(Message("{day:short}", day=day) for day in days)]
    return Legend(Message("Onset"), labels, ["#eef3f6", *_ramp("plasma", len(days))])


def shrunk(path: Path, side: int) -> np.ndarray:
    """Every band, with at most `side` pixels on a side."""
    with rasterio.open(path) as image:
        scale = min(1, side / max(image.shape))
        shape = [max(1, round(size * scale)) for size in image.shape]
        return np.asarray(image.read(out_shape=(image.count, *shape)))


def suitability_classes(bands: np.ndarray) -> Classes:
    scores, flags = bands
    classes = np.nan_to_num(np.ceil(scores * 10).clip(1, 10)).astype(np.uint8)
    masked = flags > 0
    classes[masked] = 11 + (scores[masked] > THRESHOLD)
    return classes


def season_classes(bands: np.ndarray, first: Step) -> tuple[Classes, Classes]:
    count, onset = bands
    mapped = count != NO_DATA
    return (count + 1) * mapped, np.where(onset > 0, onset - first.number + 2, 1).astype(
        np.uint8
    ) * mapped


def as_png(classes: Classes, legend: Legend) -> bytes:
    image = Image.fromarray(classes)
    image.putpalette(legend.palette.tobytes(), "RGBA")
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def draw_frames(
    frames: Sequence[tuple[str, Classes]],
    grid: Grid,
    areas: gpd.GeoDataFrame,
    notes: Sequence[str],
    language: Language,
) -> list[Image.Image]:
    """Each map under its title."""
    say = language.say
    west, south, east, north = grid.bounds
    height = float(np.clip(6.2 * grid.height / grid.width + 0.8, 3.6, 9))
    figure = Figure(figsize=(8, height), dpi=110)
    canvas, axes = (
        FigureCanvasAgg(figure),
        figure.add_axes((0.01, 0.05, 0.79, 0.94 - 0.55 / height)),
    )
    axes.set_axis_off()
    shown = axes.imshow([[0]], extent=(west, east, south, north), interpolation="nearest")
    rings = shapely.get_rings(shapely.get_parts(areas.simplify((east - west) / 2000).to_numpy()))
    borders = [shapely.get_coordinates(ring) for ring in rings]
    axes.add_collection(LineCollection(borders, colors="#57636f", linewidths=0.35))
    keys = zip(map(say, SUITABILITY.labels), SUITABILITY.colours, strict=True)
    patches = [Patch(facecolor=colour, edgecolor="#9aa5b1", label=label) for label, colour in keys]
    patches = [*patches[9::-1], *patches[:9:-1]]
    figure.legend(
        handles=patches, loc="center right", title=say(SUITABILITY.title), frameon=False, fontsize=9
    )
    footer = " ".join(map(say, [Message("Suitability is not a probability of infection."), *notes]))
    figure.text(0.02, 0.012, footer, color="#57636f", size=8, wrap=True, parse_math=False)
    heading = figure.text(0.02, 1 - 0.12 / height, "", va="top", size=11)
    images = []
    for title, classes in frames:
        shown.set_data(SUITABILITY.palette[classes])
        heading.set_text(say(title))
        canvas.draw()  # type: ignore[no-untyped-call]
        images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))  # type: ignore[no-untyped-call]
    return images


def animate(images: Sequence[Image.Image], gif: Path) -> None:
    durations = [*[_FRAME_MS] * (len(images) - 1), _LAST_FRAME_MS]
    images[0].save(gif, save_all=True, append_images=images[1:], duration=durations, loop=0)


def curve_plot(curve: pd.DataFrame, language: Language) -> Figure:
    """This season against the earlier ones: the region's median above, and its detections below."""
    figure = Figure(figsize=(5.6, 4.6))
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    figure.subplots_adjust(left=0.12, right=0.98, top=0.92, bottom=0.08, hspace=0.1)
    years = sorted(curve["year"].unique(), reverse=True)
    for year, colour in zip(years, ("#b2352b", "#14427a", "#5d9bc7", "#a9b4bf"), strict=False):
        rows = curve[curve["year"] == year].set_index("step")
        rows = rows.reindex(range(rows.index.min(), rows.index.max() + 1))
        style = {"color": colour, "marker": "o", "markersize": 3, "linewidth": 1.2}
        if year == years[0]:
            style |= {"linewidth": 2.4, "markersize": 5, "zorder": 3}
            upper.fill_between(
                rows.index, rows["low"], rows["high"], color=colour, alpha=0.12, lw=0
            )
        upper.plot(rows.index, rows["median"], label=str(year), **style)
        lower.plot(rows.index, rows["cases"], **style)
    upper.axhline(THRESHOLD, color="#333", linewidth=0.7, linestyle=":")
    upper.set(ylabel=language.say(Message("Median suitability")), ylim=(0, 1))
    upper.yaxis.set_major_formatter(lambda value, _: language.say(value, ".1f"))
    upper.legend(frameon=False, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))
    numbers = range(curve["step"].min(), curve["step"].max() + 1, 2)
    days = [Step(int(years[0]), number).start for number in numbers]
    lower.set_xticks(numbers, [language.say(day, "short") for day in days])
    lower.set(ylabel=language.say(Message("Detections")), ylim=(0, None))
    lower.yaxis.get_major_locator().set_params(integer=True)
    for axes in (upper, lower):
        axes.spines[["top", "right"]].set_visible(False)
    return figure
