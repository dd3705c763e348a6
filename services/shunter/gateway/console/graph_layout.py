"""This module lays out a request's graph and the agents' traffic graph, for the
templates to draw.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

WIDTH, HEIGHT = 172, 46
"""The size of a box, in pixels."""

_COLUMNS = 6
_GAP, _LEADING, _BAND_GAP, _MARGIN = 30, 12, 26, 10
_HEAD = 9  # the length of an arrowhead in the traffic
_LANE = 4  # the height kept free for an arrow that passes through a layer

Point = tuple[float, float]
_Slot = tuple[int, ...]
"""A place in a layer: a box's number, or an arrow's two ends and the layer that it passes."""


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: dict[int, Point]
    """The top left corner of each box, in pixels."""
    arrows: list[str]
    """The SVG path of each arrow."""
    stages: list[list[int]]
    """The boxes of each layer, for a screen that is too narrow for the drawing."""


def layered(sources: Mapping[int, Sequence[int]]) -> Drawing:
    """Lay out boxes in layers. A long path turns round at the edge of the page.

    `sources` gives, for each box, the boxes that lead to it. Those must come earlier in it.
    """
    depth: dict[int, int] = {}
    layers: defaultdict[int, dict[_Slot, list[_Slot]]] = defaultdict(dict)
    routes: list[list[_Slot]] = []
    for box, before in sources.items():
        depth[box] = max((depth[source] + 1 for source in before), default=0)
        layers[depth[box]][box,] = []
        for source in before:
            passed = range(depth[source] + 1, depth[box])
            routes.append([(source,), *((source, box, layer) for layer in passed), (box,)])
            for layer, (earlier, later) in enumerate(pairwise(routes[-1]), depth[source] + 1):
                layers[layer].setdefault(later, []).append(earlier)

    middle: dict[_Slot, float] = {}
    for layer in range(len(layers)):
        middle |= _stack(layers[layer], middle)

    turns = (len(layers) - 1) // _COLUMNS
    left, top = _MARGIN + _GAP * (turns > 1), float(_MARGIN)
    centres: dict[_Slot, tuple[float, float, int]] = {}
    for band in range(turns + 1):
        heading = -1 if band % 2 else 1
        columns = range(min(_COLUMNS, len(layers) - band * _COLUMNS))
        slots = [(c, slot) for c in columns for slot in layers[band * _COLUMNS + c]]
        top -= min(middle[slot] - _height(slot) / 2 for _, slot in slots)
        for column, slot in slots:
            place = column if heading > 0 else _COLUMNS - 1 - column
            centres[slot] = (left + place * (WIDTH + _GAP) + WIDTH / 2, top + middle[slot], heading)
        top += max(middle[slot] + _height(slot) / 2 for _, slot in slots) + _BAND_GAP
    return Drawing(
        width=left + min(len(layers), _COLUMNS) * (WIDTH + _GAP) + _MARGIN - _GAP * (not turns),
        height=top - _BAND_GAP + _MARGIN,
        boxes={box: (centres[box,][0] - WIDTH / 2, centres[box,][1] - HEIGHT / 2) for box in depth},
        arrows=[_arrow([centres[slot] for slot in route]) for route in routes],
        stages=[[slot[0] for slot in layers[n] if len(slot) == 1] for n in range(len(layers))],
    )


def _height(slot: _Slot) -> int:
    return HEIGHT if len(slot) == 1 else _LANE


def _stack(layer: Mapping[_Slot, list[_Slot]], middle: Mapping[_Slot, float]) -> dict[_Slot, float]:
    """Return each slot's vertical middle, level with the highest that leads to it if there is room.

    So the path begins and ends at the top, however many steps hang below it.
    """
    wanted = {slot: min([middle[s] for s in before] or [0]) for slot, before in layer.items()}
    placed: dict[_Slot, float] = {}
    floor = float("-inf")
    for slot in sorted(wanted, key=wanted.__getitem__):
        placed[slot] = max(wanted[slot], floor + _height(slot) / 2)
        floor = placed[slot] + _height(slot) / 2 + _LEADING
    return placed


def _arrow(stops: Sequence[tuple[float, float, int]]) -> str:
    x, y, heading = stops[0]
    path = f"M{x + heading * WIDTH / 2:g} {y:.1f}"
    for (x, y, heading), (to_x, to_y, to_heading) in pairwise(stops):
        pull = _GAP * (0.6 if heading == to_heading else 1.2)
        out, into = x + heading * WIDTH / 2, to_x - to_heading * WIDTH / 2
        path += f"H{out:g}C{out + heading * pull:g} {y:.1f} "
        path += f"{into - to_heading * pull:g} {to_y:.1f} {into:g} {to_y:.1f}"
    return path


@dataclass(frozen=True)
class Flow:
    """The tasks that came to an agent from one sender in one way. New requests have no sender."""

    step: str
    sender: str
    to: str
    tasks: int


@dataclass(frozen=True)
class Arc:
    flow: Flow
    path: str
    weight: float
    label: Point


@dataclass(frozen=True)
class Traffic:
    width: float
    height: float
    origin: Point
    boxes: dict[str, Point]
    arcs: list[Arc]


def traffic(agents: Sequence[str], flows: Iterable[Flow]) -> Traffic:
    """Lay out agents in a column, with new requests coming from the left and handoffs on the right.

    Unlike a layout in layers, this stays readable however many cycles there are.
    """
    pitch, left = HEIGHT + 2 * _LEADING, 2 * WIDTH + _MARGIN
    boxes: dict[str, Point] = {name: (left, _MARGIN + n * pitch) for n, name in enumerate(agents)}
    height = max(len(agents), 1) * pitch - 2 * _LEADING + 2 * _MARGIN
    origin = (_MARGIN, min(height - HEIGHT, 4 * pitch) / 2)
    known = [flow for flow in flows if flow.to in boxes and flow.sender in (*boxes, "")]
    most = max((flow.tasks for flow in known), default=0) or 1

    def span(flow: Flow) -> float:
        return boxes[flow.to][1] - boxes[flow.sender][1] if flow.sender else 0

    # Shorter arcs go inside longer ones, and each has a place of its own on a box's edge.
    ports: defaultdict[str, list[tuple[Flow, float]]] = defaultdict(list)
    between = sorted((flow for flow in known if flow.sender), key=lambda flow: abs(span(flow)))
    for flow in between:
        ports[flow.sender].append((flow, span(flow)))
        ports[flow.to].append((flow, -span(flow)))
    level: dict[tuple[str, Flow], float] = {}
    for name, ends in ports.items():
        ordered = [f for f, way in ends if way < 0] + [f for f, way in ends[::-1] if way >= 0]
        for place, flow in enumerate(ordered):
            level[name, flow] = boxes[name][1] + HEIGHT * (place + 0.5) / len(ordered)

    arcs = []
    edge, apart = left + WIDTH, min(44, 300 / (len(between) or 1))
    for flow in known:
        if flow.sender:
            start, end = level[flow.sender, flow], level[flow.to, flow]
            far = edge + 60 + between.index(flow) * apart * 4 / 3
            path = _curve((edge, start), far, (edge + _HEAD, end))
            label = (edge + (far - edge) * 3 / 4, (start + end) / 2)
        else:
            start, end = origin[1] + HEIGHT / 2, boxes[flow.to][1] + HEIGHT / 2
            path = _curve((_MARGIN + WIDTH, start), WIDTH * 1.3, (left - 70, end))
            path += f"H{left - _HEAD}"
            label = (left - 42, end)
        arcs.append(Arc(flow, path, 1.25 + 4 * sqrt(flow.tasks / most), label))
    return Traffic(max([edge, *(arc.label[0] for arc in arcs)]) + 36, height, origin, boxes, arcs)


def _curve(start: Point, by_way_of: float, end: Point) -> str:
    points = (start, (by_way_of, start[1]), (by_way_of, end[1]), end)
    return "M{}C{} {} {}".format(*(f"{x:.1f} {y:.1f}" for x, y in points))
