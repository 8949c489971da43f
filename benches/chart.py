"""The README's chart: each op's speed-up over its fastest peer."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from speed_rows import CELLS, SIZE_TITLES, Row, mean_lead
from speed_tables import speed_up
from tables import PASS_TITLES

# The page shows through. Each has a contrast of about 4 or more with white and with near black.
INK, AHEAD, BEHIND = "#737c87", "#2f81d6", "#dc5a12"
MARKERS = dict(zip(CELLS, "os^D", strict=True))
TIMES = "\N{MULTIPLICATION SIGN}"
STYLE = {
    **dict.fromkeys(("text.color", "xtick.color", "ytick.color"), INK),
    "font.size": 9,
    # The same figures give the same file.
    "svg.hashsalt": "opsmith",
}


def draw(rows: Sequence[Row], machine: Mapping[str, str], missing: int, path: Path) -> None:
    ops = sorted(
        dict.fromkeys(row.op for row in rows),
        key=lambda op: mean_lead(row for row in rows if row.op == op) or 0,
    )
    passes = [name for name in PASS_TITLES if any(row.which_pass == name for row in rows)]
    leads = [row.lead() or 1 for row in rows]
    limits = min(0.5, min(leads)) / 1.1, max(2, *leads) * 1.1
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 1.9 + 0.185 * len(ops)), layout="constrained")
        panels = figure.subplots(1, len(passes), sharey=True, squeeze=False)[0]
        for panel, name in zip(panels, passes, strict=True):
            own = [row for row in rows if row.which_pass == name]
            draw_axes(panel, ops, limits)
            draw_leads(panel, ops, own)
            behind = sum((row.lead() or 1) < 1 for row in own)
            panel.set_title(
                f"{PASS_TITLES[name].capitalize()}: {speed_up(mean_lead(own))}{TIMES}"
                f" in geometric mean\nbehind in {behind} of {len(own)} cases",
                fontsize=10,
            )
        caption = f"{machine['threads']} threads of {machine['CPU']}"
        caption += f". A partial run: {missing} cases are missing" * bool(missing)
        figure.suptitle("Speed-up over the fastest of PyTorch, torch.compile, jax.jit and Numba")
        figure.legend(
            handles=[marker_key(*cell) for cell in CELLS],
            title=f"Bars and numbers are the geometric mean of an op's cases. {caption}",
            loc="outside lower center",
            ncols=len(CELLS),
            frameon=False,
        )
        figure.savefig(path, format="svg", transparent=True, metadata={"Date": None})


def draw_axes(panel: Axes, ops: Sequence[str], limits: tuple[float, float]) -> None:
    # On this scale, half as fast is as far from the line as twice as fast.
    panel.set_xscale("log", base=2)
    powers = range(math.ceil(math.log2(limits[0])), math.floor(math.log2(limits[1])) + 1)
    panel.set_xticks([2**k for k in powers], [f"{2**k:g}{TIMES}" for k in powers])
    panel.set_yticks(range(len(ops)), ops)
    panel.set(xlim=limits, ylim=(-0.7, len(ops) - 0.3), axisbelow=True)
    panel.minorticks_off()
    panel.tick_params(length=0, labeltop=True)
    panel.spines[:].set_visible(False)
    panel.grid(color=INK, alpha=0.18, linewidth=0.6)
    panel.axvspan(limits[0], 1, color=BEHIND, alpha=0.08, linewidth=0)
    panel.axvline(1, color=INK, linewidth=1)


def draw_leads(panel: Axes, ops: Sequence[str], rows: Sequence[Row]) -> None:
    at_the_right = panel.get_yaxis_transform()
    for place, op in enumerate(ops):
        own = [row for row in rows if row.op == op]
        if (mean := mean_lead(own)) is None:
            continue
        panel.barh(place, mean - 1, left=1, height=0.66, color=colour(mean), alpha=0.35)
        panel.text(1.02, place, speed_up(mean), transform=at_the_right, va="center", c=colour(mean))
        for row in own:
            lead, marker = row.lead() or 1, MARKERS[row.size, row.dtype]
            panel.plot(lead, place, marker, color=colour(lead), markersize=4, markeredgewidth=0)


def marker_key(size: str, dtype: str) -> Line2D:
    label, marker = f"{SIZE_TITLES[size]} {dtype}", MARKERS[size, dtype]
    return Line2D([], [], color=INK, marker=marker, markersize=4, linestyle="", label=label)


def colour(lead: float) -> str:
    return BEHIND if lead < 1 else AHEAD
