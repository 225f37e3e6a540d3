"""Draws quality against throughput from the docs' own tables, so that the two cannot disagree."""

import re
from pathlib import Path

from matplotlib.figure import Figure

_DOCS = Path(__file__).parents[1] / "docs"
_PANELS = {"Questions": "intent", "Articles": "hyperpartisan"}
# Each contender's row in the speed table, and in the quality table.
_ROWS = {
    "Subtone": "**Starter model**",
    "Quix Streams + fastText": "fastText",
    "Plain Faust + NLTK + the paper's LSTM": "`paper-lstm`",
}


def _table(page: str, after: str) -> dict[str, list[str]]:
    text = (_DOCS / page).read_text(encoding="utf-8").partition(after)[2]
    lines = re.split(r"\n\n", text[text.index("|---") :])[0].splitlines()[1:]
    return {cells[0]: cells[1:] for cells in (line.strip("| ").split(" | ") for line in lines)}


def main() -> None:
    figure = Figure((9, 3.4), layout="constrained")
    for axes, (kind, task) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        speeds, scores = _table("performance.md", f"| {kind} |"), _table("models.md", f"### {task}")
        for name, row in ((name, row) for name, row in _ROWS.items() if row in scores):
            speed, auc = float(speeds[name][0].replace(",", "")), float(scores[row][0])
            low, high = map(float, scores[row][1].split(" to "))
            axes.errorbar(speed, auc, [[auc - low], [high - auc]], fmt="o", capsize=3, label=name)
        axes.set(title=f"{kind}: {task}", xlabel="Events per CPU-second", ylabel="AUC, with 95% interval")
        axes.set_xlim(left=-0.03 * axes.get_xlim()[1], right=1.1 * axes.get_xlim()[1])
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=5)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(_DOCS / "images" / "quality-speed.png", dpi=110)


if __name__ == "__main__":
    main()
