"""Writing results as tables and plots."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from askwise.cli.folders import Draft, drafting
from askwise.cli.terminal import tell
from askwise.models.inputs.words import spelt_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Output(Draft):
    """One command's results, which nobody sees until `publish` is called."""

    def table(self, name: str, frame: pd.DataFrame) -> None:
        """Write a CSV file in which a spreadsheet finds the accents intact and no formula."""
        inert = frame.rename(columns=_inert)
        for place, kind in enumerate(inert.dtypes):
            if not pd.api.types.is_numeric_dtype(kind):
                inert.isetitem(place, inert.iloc[:, place].map(_inert))
        inert.to_csv(self.scratch / name, index=False, encoding="utf-8-sig")

    @contextmanager
    def plot(self, name: str, size: tuple[float, float] = (7, 5)) -> Iterator["Axes"]:
        """Give axes to draw on, and save them. No window system is involved."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=size, layout="constrained")
        yield figure.subplots()
        figure.savefig(self.scratch / name, dpi=150)


@contextmanager
def writing(
    command: str, folder: Path | None, names: Sequence[str], force: bool
) -> Iterator[Output]:
    """Claim a folder for the files `names`, before any long work, and report on it afterwards."""
    with drafting(folder or Path(f"askwise-{command}"), names, force, new=folder is None) as draft:
        yield Output(draft.folder, draft.scratch, names, force)
    tell(f"Wrote {', '.join(names)} in {draft.folder}")


def _inert(label: Any) -> str:
    text = spelt_out(label)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
