"""A finite belief as a PyMC model."""

import itertools
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import RaveledVars
from pymc.distributions.distribution import _support_point
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.arraystep import ArrayStep
from pymc.step_methods.compound import Competence
from pymc.util import get_value_vars_from_user_vars
from pytensor.tensor.random.basic import CategoricalRV

from askwise.inference.arrays import Floats
from askwise.inference.bayes.weights import normalise
from askwise.models.distributions.tabular import Tabular
from askwise.models.people.boltzmann import Grid
from askwise.models.queries.record import Record


def finite_model(
    log_prior: Floats, grid: Grid | None, start: int, history: Record, table: Floats | None
) -> pm.Model:
    """Build the model behind `Belief.to_pymc`, from `log_prior` (G, K) and the answer table.

    Sampling begins at the case `start`, since the answers may have ruled out the prior's mode.
    """
    likeliest = np.unravel_index(start, log_prior.shape)
    with pm.Model() as model:

        def latent(name: str, axis: int) -> Any:
            prior = np.exp(log_prior).sum(axis=1 - axis)
            _, variable = _EnumeratedRV(int(likeliest[axis]))(
                prior / prior.sum(), rng=pt.random.shared_rng(seed=None), return_next_rng=True
            )
            return model.register_rv(variable, name)

        case = latent("hypothesis", 1)
        if grid:
            level = latent("rationality_index", 0)
            pm.Deterministic("rationality", _entry(pt.as_tensor(grid.values), level))
            known = (case >= 0) & (case < log_prior.shape[1])
            case = pt.where(known, case + level * log_prior.shape[1], -1)
        if table is not None:
            by_case = pytensor.shared(np.moveaxis(table, -1, 0).copy())
            Tabular("answer", _entry(by_case, case), history.asked, observed=history.given)
    return model


def _entry(table: Any, position: Any) -> Any:
    """``table[position]``, or NaN out of range, where compiled indexing would read stray memory."""
    known = (position >= 0) & (position < table.shape[0])
    return pt.where(known, table[position * known], np.nan)


class _EnumeratedRV(CategoricalRV):
    """A categorical variable that `ExactGibbs` samples, beginning at `start`.

    An ``initval`` would do for that, but PyMC cannot copy or transform a model that has one.
    """

    __props__ = (*CategoricalRV.__props__, "start")

    def __new__(cls, *_: Any, **__: Any) -> "_EnumeratedRV":
        # pm.sample picks steps from this list alone, and takes the first of the most competent.
        # Ours joins it only when such a variable is built or unpickled, and claims no other.
        if ExactGibbs not in STEP_METHODS:
            STEP_METHODS.insert(0, ExactGibbs)
        return super().__new__(cls)

    def __init__(self, start: int, **options: Any) -> None:
        super().__init__(**options)
        self.start = start


@_support_point.register(_EnumeratedRV)
def _start(op: _EnumeratedRV, rv: Any, *_: Any) -> Any:
    return pt.full_like(rv, op.start)


class ExactGibbs(ArrayStep):
    """Draws the latents of `Belief.to_pymc` by enumerating the model's own log-probability.

    PyMC would propose one hypothesis at a time, and so take thousands of steps to move between
    two good ones among thousands.
    """

    name = "exact_gibbs"
    default_blocked = True

    def __init__(
        self,
        vars: Any,
        *,
        model: pm.Model | None = None,
        rng: Any = None,
        initial_point: Any = None,
        compile_kwargs: dict[str, Any] | None = None,
        blocked: bool = True,
    ) -> None:
        model = pm.modelcontext(model)
        values = get_value_vars_from_user_vars(vars, model)
        sizes = [model.values_to_rvs[value].owner.inputs[-1].type.shape[-1] for value in values]
        self._cases = np.array(list(itertools.product(*map(range, sizes))))
        self._alone = len(values) == len(model.value_vars)
        self._chances: Floats | None = None
        super().__init__(
            values, [model.compile_logp(**compile_kwargs or {})], blocked=blocked, rng=rng
        )

    def astep(
        self, point: RaveledVars, *functions: Any
    ) -> tuple[RaveledVars, list[dict[str, Any]]]:
        if self._chances is None or not self._alone:
            logp = [functions[0](RaveledVars(case, point.point_map_info)) for case in self._cases]
            self._chances = np.exp(normalise(np.array(logp))[0])
        drawn = self.rng.choice(self._cases, p=self._chances)
        return RaveledVars(drawn, point.point_map_info), [{}]

    @staticmethod
    def competence(var: Any, has_grad: bool = False) -> Competence:
        ours = isinstance(var.owner.op, _EnumeratedRV)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE
