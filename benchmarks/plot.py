"""Draws quality against throughput from the docs' own tables, so that the two cannot disagree."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_DOCS = Path(__file__).parents[1] / "docs"
_TASK_BY_PANEL = {"Questions": "intent", "Articles": "hyperpartisan"}
# Each contender's row in the speed table, and in the quality table.
_ROWS = {
    "Subtone": "**Starter model**",
    "Quix Streams + fastText": "fastText",
    "Plain Faust + NLTK + the paper's LSTM": "`paper-lstm`",
}


def main() -> None:
    figure = Figure((9, 3.4), layout="constrained")
    panels = figure.subplots(1, len(_TASK_BY_PANEL))
    for axes, (kind, task) in zip(panels, _TASK_BY_PANEL.items(), strict=True):
        _draw_contenders(axes, kind, task)
        _style(axes, title=f"{kind}: {task}")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(_ROWS), frameon=False)
    figure.savefig(_DOCS / "images" / "quality-speed.png", dpi=110)


def _draw_contenders(axes: Axes, kind: str, task: str) -> None:
    speed_table = _read_table("performance.md", after=f"| {kind} |")
    quality_table = _read_table("models.md", after=f"### {task}")
    for speed_row, quality_row in _ROWS.items():
        if quality_row not in quality_table:
            continue
        speed = float(speed_table[speed_row][0].replace(",", ""))
        auc_cell, interval_cell, *_ = quality_table[quality_row]
        auc = float(auc_cell)
        low, high = map(float, interval_cell.split(" to "))
        axes.errorbar(speed, auc, [[auc - low], [high - auc]], fmt="o", capsize=3, label=speed_row)


def _style(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="Events per CPU-second", ylabel="AUC, with 95% interval")
    _, right = axes.get_xlim()
    axes.set_xlim(left=-0.03 * right, right=1.1 * right)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params("x", nbins=5)
    axes.spines[["top", "right"]].set_visible(False)


def _read_table(page: str, after: str) -> dict[str, list[str]]:
    """Return the first Markdown table after some text: each row's other cells, by its first cell."""
    _, _, text = (_DOCS / page).read_text(encoding="utf-8").partition(after)
    table, _, _ = text[text.index("|---") :].partition("\n\n")
    rows = {}
    for line in table.splitlines()[1:]:
        name, *cells = line.strip("| ").split(" | ")
        rows[name] = cells
    return rows


if __name__ == "__main__":
    main()
