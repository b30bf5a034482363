"""The results as a markdown table, and as a chart of quality against time."""

import math

HEADERS = (
    "Row",
    "Method",
    "Pending",
    "Broken",
    "Cost",
    "Moves",
    "Cost with charges",
    "Bound",
    "Seconds",
    "MiB",
    "Check",
)
LEADING = {
    "solve": ("pending", "Pending pods"),
    "fit": ("pending", "Pending pods"),
    "repair": ("broken", "broken rules"),
    "consolidate": ("charged", "cost with move charges"),
}
MARKERS = {"kubeplace": "o", "greedy": "s", "textbook": "^", "rebalancer": "D"}
# All but greedy end at the time limit, often with like results, so each label takes a corner of its own.
LABEL_SPOTS = {
    "kubeplace": ((-6, -9), "right"),
    "greedy": ((6, 4), "left"),
    "textbook": ((6, 4), "left"),
    "rebalancer": ((-6, 4), "right"),
}


def table_head():
    return "\n".join(map(_line, (HEADERS, ["---"] * len(HEADERS))))


def table_line(row, result):
    ran, priced = result.method != "before", row.goal == "consolidate"
    return _line(
        [
            "" if ran else f"{row.name} ({row.goal})",
            f"{result.method}, {result.limit:g} s" if ran else result.method,
            _cell(result.pending),
            _cell(result.broken if row.goal == "repair" else None),
            _cell(result.cost if priced else None, ",.3f"),
            _cell(result.moves if ran else None),
            _cell(result.charged if priced and ran else None, ",.3f"),
            result.bound or "",
            _cell(result.seconds, ".1f"),
            _cell(result.mebibytes if ran else None),
            (result.check if ran or result.failed else "")
            + (f", {result.faults} rule(s) broken" if result.faults else ""),
        ]
    )


def _cell(value, style=",.0f"):
    return "" if value is None else format(value, style)


def _line(cells):
    return f"| {' | '.join(cells)} |"


def draw(results, path):
    """One panel for each row of `results`, which maps a row to its results. Each point is labelled with its moves."""
    # Imported after the runs, since a child's peak memory starts from its parent's.
    from matplotlib.figure import Figure

    columns = min(3, len(results))
    lines = math.ceil(len(results) / columns)
    figure = Figure(figsize=(4.4 * columns, 3.2 * lines), layout="constrained")
    for index, (row, outcomes) in enumerate(results.items(), 1):
        field, label = LEADING[row.goal]
        panel = figure.add_subplot(lines, columns, index, title=row.name, xlabel="seconds", ylabel=label)
        answered = [result for result in outcomes if result.pending is not None]
        for result in answered:
            if result.method == "before":
                panel.axhline(getattr(result, field), color="grey", linestyle=":", label="before")
            else:
                notes = [f"{result.moves:,} moves"] * bool(result.moves) + ["breaks rules"] * bool(result.faults)
                spot = (result.seconds, getattr(result, field))
                offset, side = LABEL_SPOTS[result.method]
                panel.annotate(", ".join(notes), spot, offset, textcoords="offset points", ha=side, fontsize=7)
        for colour, (method, marker) in enumerate(MARKERS.items()):
            points = sorted((result.seconds, getattr(result, field)) for result in answered if result.method == method)
            if points:
                panel.plot(*zip(*points, strict=True), marker=marker, color=f"C{colour}", label=method)
        panel.margins(0.18)
        panel.set_xlim(left=0)
        panel.legend(fontsize=7)
    figure.savefig(path, dpi=90)
