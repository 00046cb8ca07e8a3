"""Posterior draws, together with the model that gave them when it is at hand."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from askwise.assessment.unconstrained import Unconstrained
from askwise.inference.arrays import Floats, Ints
from askwise.models.distributions.chain_variable import Chain, HiddenMarkovRV
from askwise.models.distributions.fitted import TIME_SERIES, require_fitted_data
from askwise.models.distributions.graphs import now, stacked, thawed
from askwise.models.distributions.survey import surveys
from askwise.models.distributions.tabular import TabularRV
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import arrange, paired
from askwise.models.inputs.labels import Labels
from askwise.models.queries.record import Record
from askwise.models.scores.observations import Folds, Observations


class Fit:
    """What ``pm.sample`` returned, and the observed variables to be scored.

    Parameters
    ----------
    var_name
        One observed variable. By default all of them, end to end.
    """

    def __init__(self, idata: Any, model: pm.Model | None, var_name: str | None = None) -> None:
        if not isinstance(idata, xr.DataTree):
            raise TypeError(
                f"expected a Belief or what pm.sample returns, not {type(idata).__name__}"
            )
        if "posterior" not in idata.children:
            raise ValueError(f"the results have no posterior group, only {list(idata.children)}")
        model = thawed(model)
        if model is not None and not isinstance(model, pm.Model):
            raise TypeError(f"model must be a pm.Model, not {type(model).__name__}")
        self.idata, self.model, self.draws = idata, model, idata["posterior"].to_dataset()
        if model is not None:
            require_fitted_data(model, {**idata.children, "posterior": self.draws})
        self.size = self.draws.sizes["chain"] * self.draws.sizes["draw"]
        self._stored: Any = idata.children.get("observed_data", {})
        self.names = [rv.name for rv in model.observed_RVs] if model else list(self._stored)
        if var_name is not None:
            if var_name not in self.names:
                raise ValueError(f"var_name must be one of {self.names}, but is {var_name!r}")
            self.names = [var_name]

    @classmethod
    def of(cls, result: Any, model: pm.Model | None, var_name: str | None = None) -> "Fit":
        """Read a pair of draws and their model, or draws whose default model is in context."""
        if isinstance(result, Fit):
            return result
        if isinstance(result, tuple) and len(result) == 2:
            return cls(result[0], model or result[1], var_name)
        return cls(result, model or pm.Model.get_context(error_if_none=False), var_name)

    def require_model(self, purpose: str) -> pm.Model:
        """The model, or an error that says what it is wanted for."""
        if self.model is None:
            raise ValueError(
                f"{purpose} needs the model behind the draws: pass model=, or (idata, model) to "
                "compare"
            )
        return self.model

    @functools.cached_property
    def unconstrained(self) -> Unconstrained:
        return Unconstrained(self.require_model("this"), self.draws)

    @functools.cached_property
    def points(self) -> Floats:
        """The draws in unconstrained space, (chains * draws, D)."""
        return self.unconstrained.points(self.draws)

    @functools.cached_property
    def observations(self) -> Observations:
        if not self.names:
            raise ValueError("the fit has no observed variables")
        values, present = [], []
        for name in self.names:
            gaps = np.isnan(data := self.data(name))
            values.append(data[~gaps])
            present.append(~gaps.all(axis=tuple(range(-self._event_ndim(name), 0))).ravel())
        record = self.record(self.names[0]) if len(self.names) == 1 else None
        return Observations(np.concatenate(values), np.concatenate(present), record)

    @property
    def is_time_series(self) -> bool:
        """Whether terms depend on earlier ones. Without a model, a note or an axis says so."""
        if self.model is None:
            notes: Any = self.idata.children.get("constant_data", {})
            return any(
                name + TIME_SERIES in notes or "time" in self._stored[name].dims
                for name in self.names
            )
        return any(isinstance(self.model[name].owner.op, HiddenMarkovRV) for name in self.names)

    def sequences(self) -> Ints:
        """The sequence of each observation. One that is independent of the rest has its own."""
        model, lengths = self.require_model("telling sequences apart"), list[int]()
        for name in self.names:
            data, cuts = self.data(name), np.ones(1, int)
            if isinstance(model[name].owner.op, HiddenMarkovRV):
                cuts = now(Chain.of(model[name].owner.inputs).lengths)
            count = np.prod(data.shape[: data.ndim - self._event_ndim(name)], dtype=int)
            lengths.extend(np.tile(cuts, count // cuts.sum()))
        return np.repeat(np.arange(len(lengths)), lengths)[self.observations.present]

    def is_tabular(self, name: str) -> bool:
        """Whether a variable is known to be answers from a table of log-probabilities."""
        return self.model is not None and isinstance(self.model[name].owner.op, TabularRV)

    def folds(self, groups: Any) -> Folds:
        """Read a group for each observation, by label if both have labels."""
        if self.model is not None and len(self.names) == 1:
            coords, survey = self.model.coords, surveys(self.model).get(self.names[0])
            dims = self.model.named_vars_to_dims.get(self.names[0], ())
            index = survey.index if survey else None
            if getattr(groups, "ndim", 1) > 1:
                axes = [Labels(d, len(coords[d]), coords[d]) if coords.get(d) else d for d in dims]
                groups = arrange("groups", groups, axes)
            elif index is not None or (dims and coords.get(dims[0])):
                groups = paired(pd.Series(0, coords[dims[0]] if index is None else index), groups)
        return self.observations.folds(groups)

    def record(self, name: str) -> Record | None:
        """The questions and answers behind a `Choices` or `Answers` variable."""
        survey = surveys(self.model).get(name)
        return survey.record(self.data(name).astype(np.intp)) if survey else None

    def terms(self) -> tuple[Ints, Floats]:
        """Each observation's column in a table of log-likelihoods, and that table (draws, m)."""
        if self.model is not None:
            columns, at = self.likelihood
            return columns, at(self.points)
        if "log_likelihood" not in self.idata.children:
            raise ValueError(
                "the fit has no log-likelihood: call pm.compute_log_likelihood, or pass its model"
            )
        stored = [stacked(self.idata["log_likelihood"][name]) for name in self.names]
        table = np.hstack([terms.reshape(len(terms), -1) for terms in stored])
        return np.arange(len(self.observations)), table[:, self.observations.present]

    @functools.cached_property
    def likelihood(self) -> tuple[Ints, Callable[[Floats], Floats]]:
        """The columns of `terms`, and a function from points to the table.

        Repeated answers share a column, so a million of them cost no more than the distinct ones.
        """
        model, columns, parts, width = self.require_model("this"), [], [], 0
        for name in self.names:
            [terms], data = model.logp([model[name]], sum=False), self.data(name)
            if self.is_tabular(name):
                table, rows = self.answer_table(name)
                steps, pairs = pd.factorize(rows * (base := data.max() + 1) + data)
                terms = table[np.divmod(pairs, base)]
            else:
                steps = np.arange(np.prod(data.shape[: terms.ndim], dtype=int))
            columns.append(width + steps)
            parts.append(terms.ravel())
            width += steps.max() + 1
        limits.check_size("the log-likelihood", draws=len(self.points), observations=width)
        at = self.unconstrained.function(pt.concatenate(parts))
        return np.concatenate(columns)[self.observations.present], at

    def answer_table(self, name: str) -> tuple[Any, Ints]:
        """The symbolic log-probabilities (rows, A) of `Choices`, and each answer's row."""
        model = self.require_model("this")
        _, _, table, rows, *_ = model[name].owner.inputs
        steps, used = pd.factorize(now(rows))
        return model.replace_rvs_by_values([table])[0][used], steps

    def data(self, name: str) -> np.ndarray:
        """The observed values of one variable."""
        if self.model is None:
            return self._stored[name].to_numpy()
        return now(self.model.rvs_to_values[self.model[name]])

    def _event_ndim(self, name: str) -> int:
        """The number of axes of one observation."""
        if self.model is not None:
            op = self.model[name].owner.op
            return op.ndim_supp - isinstance(op, HiddenMarkovRV)
        if "log_likelihood" in self.idata.children and name in self.idata["log_likelihood"]:
            return self._stored[name].ndim - (self.idata["log_likelihood"][name].ndim - 2)
        return 0
