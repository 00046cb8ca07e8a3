"""What each strategy's questions are worth: on Puddle World exactly, and on driving by trials.

Name "puddle" or "driving" to run one. The pictures in docs/pictures are drawn afresh.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from measure import duration, header, row

# isort: split
import matplotlib.pyplot as plt

import askwise as aw

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"


def puddle():
    header("Puddle World", "Discount", "Strategy", "No question", "1", "3", "5 questions")
    names, gains = ["emg-aqs", "lookahead", "active-sampling", "random"], []
    figure, axes = plt.subplots(1, 4, figsize=(11, 3), layout="constrained")
    for discount, ax in zip((0.2, 0.9, 0.99, 0.999), axes, strict=True):
        belief = aw.domains.puddle_world(discount)
        table = aw.simulate(belief, names, 5, method="exact", trials=30, random_seed=0)
        losses = table.pivot(index="strategy", columns="questions", values="loss")
        for name in names:
            row(discount, name, *(f"{losses.loc[name, asked]:.3g}" for asked in (0, 1, 3, 5)))
        gains.append(losses.loc["emg-aqs", 5] / losses.loc["lookahead", 5])
        aw.plots.loss_curves(table, ax=ax).set(yscale="log", title=f"discount {discount}")
        ax.set_ylabel("expected loss" if ax is axes[0] else "")
        if ax is not axes[-1]:
            ax.get_legend().remove()
    figure.savefig(PICTURES / "puddle.png", dpi=90)
    print(f"\nFrom discount 0.9 up, lookahead ends {geometric_mean(gains[1:]):.1f}× lower.")


def driving(questions=3):
    header("Driving", "Strategy", "Time per question", "No question", "1", "2", "3 questions")
    strategies = {
        "active-sampling": "active-sampling",
        **{f"hybrid, {count}": aw.strategies.Hybrid(count) for count in (16, 128, 1024)},
        "emg-aqs": "emg-aqs",
    }
    table = aw.simulate(aw.domains.driving(), strategies, questions, method="exact")
    figure, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
    for name, rows in table.groupby("strategy", sort=False):
        time = rows.seconds.sum() / questions
        row(name, duration(time), *(f"{loss:.3g}" for loss in rows.loss))
        ax.plot(time, rows.loss.iloc[-1], "o", label=name)
    ax.set(xscale="log", xlabel="seconds per question", ylabel=f"loss after {questions} questions")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(PICTURES / "driving.png", dpi=90)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["puddle", "driving"]:
        {"puddle": puddle, "driving": driving}[name]()
