"""Figures and data frames as plain data, in the form that E2B's SDKs read."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Iterable
from typing import Any

from sandpen_cells import wire

# Set in the contexts that want them.
VARIABLE = "SANDPEN_CHARTS"
_MAX_VALUES = 50_000

Chart = dict[str, Any]


def _plain(value: Any) -> Any:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if getattr(getattr(value, "dtype", None), "kind", "") in ("b", "i", "u", "f"):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, int) and abs(value) >= 2**63:
        return str(value)
    return value if value is None or isinstance(value, (int, float)) else str(value)


def _label(artist: Any, number: int) -> str:
    label = str(artist.get_label() or "_")
    return f"Group {number}" if label.startswith("_") else label


def _axis(name: str, axis: Any) -> Chart:
    label = axis.get_label_text() or None
    unit = re.search(r"\s\((.*?)\)|\[(.*?)\]", label or "")
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    kind = type(converter).__name__
    scale = (
        "datetime" if "Date" in kind else "categorical" if "Category" in kind else axis.get_scale()
    )
    return {
        f"{name}_label": label,
        f"{name}_unit": unit and (unit[1] or unit[2]),
        f"{name}_scale": scale,
        f"{name}_ticks": [_plain(each) for each in axis.get_majorticklocs()],
        f"{name}_tick_labels": [each.get_text() for each in axis.get_ticklabels()],
    }


def _series(artists: list[Any], rows: Iterable[Iterable[Any]]) -> list[Chart]:
    return [
        {"label": _label(artist, number), "points": [[_plain(x), _plain(y)] for x, y in points]}
        for number, (artist, points) in enumerate(zip(artists, rows))
    ]


def _bars(axes: Any, groups: list[Any]) -> list[Chart]:
    bars = []
    for number, group in enumerate(groups):
        upright = group.orientation != "horizontal"
        axis = axes.xaxis if upright else axes.yaxis
        ticks = list(zip(axis.get_majorticklocs(), axis.get_ticklabels()))
        for bar, value in zip(group, group.datavalues):
            place = (
                bar.get_x() + bar.get_width() / 2 if upright else bar.get_y() + bar.get_height() / 2
            )
            nearby = [text.get_text() for at, text in ticks if abs(at - place) < 0.5]
            label = nearby[0] if len(nearby) == 1 else f"{place:g}"
            bars.append({"label": label, "group": _label(group, number), "value": _plain(value)})
    return bars


def _elements(axes: Any) -> tuple[str, list[Chart]]:
    """Axes that mix kinds of plot, or hold another kind, are "unknown"."""
    lines, dots = list(axes.lines), list(axes.collections)
    groups = [each for each in axes.containers if type(each).__name__ == "BarContainer"]
    shapes = {type(each).__name__ for each in (*axes.patches, *dots)}
    size = sum(len(each.get_xdata()) for each in lines) + len(axes.patches)
    if size + sum(len(each.get_offsets()) for each in dots) > _MAX_VALUES:
        return "unknown", []
    # A box plot is drawn with lines that have no label.
    if lines and not shapes and all(each.get_label() != "_nolegend_" for each in lines):
        return "line", _series(lines, (zip(*each.get_data()) for each in lines))
    if shapes == {"PathCollection"} and not lines:
        return "scatter", _series(dots, (each.get_offsets() for each in dots))
    if shapes == {"Rectangle"} and groups and not lines:
        return "bar", _bars(axes, groups)
    if shapes == {"Wedge"}:
        return "pie", [
            {"label": each.get_label(), "angle": float(each.theta2 - each.theta1), "radius": each.r}
            for each in axes.patches
        ]
    return "unknown", []


def _chart(axes: Any) -> Chart:
    kind, elements = _elements(axes)
    chart = {"type": kind, "title": axes.get_title() or None, "elements": elements}
    return {**chart, **_axis("x", axes.xaxis), **_axis("y", axes.yaxis)}


def _describe(value: Any) -> dict[str, Chart]:
    figures, pandas = sys.modules.get("matplotlib.figure"), sys.modules.get("pandas")
    if figures and isinstance(value, figures.Figure) and value.axes:
        charts = [_chart(each) for each in value.axes]
        title = value.texts[0].get_text() if value.texts else None
        whole = {"type": "superchart", "title": title, "elements": charts}
        return {wire.CHART: charts[0] if len(charts) == 1 else whole}
    if pandas and isinstance(value, pandas.DataFrame) and value.size <= _MAX_VALUES:
        return {
            wire.TABLE: {str(name): list(map(_plain, column)) for name, column in value.items()}
        }
    return {}


def attach(formatter: Any) -> None:
    """Makes IPython's display formatter add these to the formats that it finds."""
    usual = formatter.format

    def format_with_data(value: object, *details: Any, **options: Any) -> Any:
        formats, metadata = usual(value, *details, **options)
        try:
            found = _describe(value) if formats else {}
            formats.update(
                {name: json.dumps(each, allow_nan=False) for name, each in found.items()}
            )
        except Exception as error:
            print(f"This result could not be given as data: {error!r}", file=sys.stderr)
        return formats, metadata

    formatter.format = format_with_data
