"""The model of how a person answers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from askwise.inference.arrays import frozen
from askwise.models.inputs import checks
from askwise.models.inputs.arranging import arrange, names_along, paired, rows_of
from askwise.models.inputs.immutable import Immutable
from askwise.models.inputs.labels import Labels


class Grid(Immutable):
    """An uncertain rationality: a few values and a prior, which a belief sums over exactly.

    Parameters
    ----------
    values : (G,)
        The rationalities.
    prior : (G,), optional
        Their weights, by position or by value. Uniform by default.
    """

    def __init__(self, values: ArrayLike, prior: ArrayLike | None = None) -> None:
        points = np.array(_in_range("rationality", values, np.inf))
        if np.ndim(points) != 1 or not 0 < len(points) == len(set(points)):
            raise ValueError(f"a grid needs a list of distinct values, but got {values!r}")
        if prior is None:
            prior = np.ones(len(points))
        elif isinstance(values, pd.Series) and not set(names_along(prior, 0) or ()) & set(points):
            prior = paired(values, prior)  # Two columns of one table.
        else:
            prior = arrange("the grid's prior", prior, [Labels("rationality", len(points), points)])
        weights = checks.weights("the grid's prior", prior)
        if weights.shape != points.shape:
            raise ValueError(f"the grid has {len(points)} values but {weights.size} prior weights")
        self.values, self.prior = frozen(points), frozen(weights)

    def __repr__(self) -> str:
        return f"Grid({self.values.tolist()})"


@dataclass(frozen=True, eq=False)
class Boltzmann:
    """A person who picks each option with probability proportional to exp(rationality × value).

    Parameters
    ----------
    rationality
        From 0, who answers at random, to ``np.inf``, who answers optimally and splits ties evenly.
        A belief also takes a `Grid`, or one value per hypothesis, by position or by name.
    backup
        ``"hard"`` values an action by optimal play afterwards. ``"soft"`` plans with log-sum-exp,
        as in maximum-entropy IRL and dynamic discrete choice.
    lapse
        The chance of answering uniformly at random instead.

    Inside a PyMC model, `rationality` and `lapse` may be random variables.
    """

    rationality: Any = 1.0
    backup: Literal["hard", "soft"] = "hard"
    lapse: Any = 0.0

    def __post_init__(self) -> None:
        if self.backup not in ("hard", "soft"):
            raise ValueError(f"backup must be 'hard' or 'soft', not {self.backup!r}")
        for name, most in ("rationality", np.inf), ("lapse", 1.0):
            value = getattr(self, name)
            if not is_symbolic(value) and not (name == "rationality" and isinstance(value, Grid)):
                vars(self)[name] = _in_range(name, value, most)
        rationality = (
            self.rationality.values if isinstance(self.rationality, Grid) else self.rationality
        )
        if self.backup == "soft" and not is_symbolic(rationality) and np.any(rationality == 0):
            raise ValueError("the soft backup needs a rationality above 0")

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            if isinstance(value, np.ndarray | pd.Series):
                return f"<{value.size} values>"
            return f"{value:g}" if isinstance(value, float) else repr(value)

        rationality, lapse = brief(self.rationality), brief(self.lapse)
        return f"Boltzmann({rationality}, backup={self.backup!r}, lapse={lapse})"


def check_user(user: Any) -> Boltzmann:
    """Refuse anything that is not a response model."""
    if not isinstance(user, Boltzmann):
        raise TypeError(f"user must be a response model such as Boltzmann(5.0), not {user!r}")
    return user


def is_symbolic(value: Any) -> bool:
    """Whether `value` is a PyTensor variable, found without importing PyTensor."""
    return hasattr(value, "owner") and hasattr(value, "type")


def _in_range(name: str, value: Any, most: float) -> Any:
    """A number, an array, or a Series if the numbers have labels."""
    names = list(value.index) if isinstance(value, pd.Series) else names_along(value, 0)
    array = checks.float_array(name, value if names is None else rows_of(value))
    if not (valid := (array >= 0) & (array <= most)).all():
        checks.number(name, float(array[~valid][0]), 0, most)
    if names is not None and array.ndim == 1:
        return pd.Series(array, pd.Index(names, tupleize_cols=False))
    return frozen(array) if array.ndim else float(array)
