"""Reading numbers out of a PyMC model's graph, guarding it, and copying it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import ChainedTransform
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.model.core import FrozenModel
from pymc.model.fgraph import clone_model
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise

from askwise.models.distributions.value_space import ValueSpace
from askwise.models.people.boltzmann import is_symbolic

#: For a few thousand calls, running a graph in Python is quicker than compiling it.
INTERPRETED = "FAST_COMPILE"


def now(values: Any) -> np.ndarray:
    """Data as it stands, whether an array or an expression in ``pm.Data``."""
    return values.eval(mode=INTERPRETED) if is_symbolic(values) else np.asarray(values)


def known_shape(value: Any) -> tuple[int, ...]:
    """The shape that an array or a variable has with the model's present data."""
    if not is_symbolic(value):
        return np.shape(value)
    return tuple(now(value.shape).tolist() if None in value.type.shape else value.type.shape)


def random_ancestors(expression: Any, given: Any = ()) -> list[Any]:
    """The random variables that an expression depends on, once those `given` are known."""
    rest = (variable for variable in ancestors([expression], given) if variable not in given)
    return [one for one in rest if one.owner and isinstance(one.owner.op, MeasurableOp)]


def stacked(variable: Any) -> np.ndarray:
    """Draws with the chains laid end to end."""
    values = variable.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(-1, *values.shape[2:])


def at_draws(expression: Any, draws: xr.Dataset) -> np.ndarray:
    """The value of an expression, named or not, at each draw: (chains * draws, ...)."""
    given = [one for one in ancestors([expression]) if one.name in draws.data_vars and one.owner]
    if expression in given:
        return stacked(draws[expression.name])
    if absent := [rv.name for rv in random_ancestors(expression, given)]:
        raise ValueError(f"the draws hold no variable {absent[0]!r}, only {list(draws.data_vars)}")
    function = pm.compile(given, expression, mode=INTERPRETED, on_unused_input="ignore")
    columns = [stacked(draws[one.name]).astype(one.dtype) for one in given]
    count = draws.sizes["chain"] * draws.sizes["draw"]
    return np.array([function(*(column[k] for column in columns)) for k in range(count)])


def unconstrained_draws(model: pm.Model, draws: xr.Dataset) -> list[np.ndarray]:
    """The draws (chains * draws, ...) of each free variable, as the sampler sees it."""
    if absent := [rv.name for rv in model.free_RVs if rv.name not in draws]:
        raise ValueError(f"the draws lack the model's variables {absent}: is it their model?")
    free, transforms = model.free_RVs, model.rvs_to_transforms
    columns = [stacked(draws[rv.name]).astype(rv.dtype) for rv in free]
    if not any(transforms[rv] for rv in free):
        return columns
    outputs = [
        transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in free
    ]
    return batched(free, outputs)(*columns)


def batched(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[np.ndarray]]:
    """A function in which each input and output has one more axis, at the front.

    NumPy does the work on whole arrays, so there is nothing to compile.
    """
    stand_ins = {one: one.type() for one in inputs}
    outputs = clone_replace(list(outputs), stand_ins)
    # A parameter out of range rules out its own point, and must not stop the others.
    checks = in2out(local_check_parameter_to_ninf_switch)
    outputs = rewrite_graph(outputs, include=[], custom_rewrite=checks)
    wide = {one: one.type.clone(shape=(None, *one.type.shape))() for one in stand_ins.values()}
    function = pytensor.function(
        list(wide.values()),
        vectorize_graph(outputs, wide),
        mode=INTERPRETED,
        on_unused_input="ignore",
    )
    lock = threading.Lock()  # A PyTensor function keeps its working values in itself.

    def evaluate(*columns: np.ndarray) -> list[np.ndarray]:
        with lock, np.errstate(all="ignore"):
            results = function(*columns)
        return [
            np.broadcast_to(result, (len(columns[0]), *result.shape[result.ndim - output.ndim :]))
            for result, output in zip(results, outputs, strict=True)
        ]

    return evaluate


def at_any_point(expression: Any, few: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The value of an expression where its random variables take values that are not special.

    Also gives which entries each variable moves, or each element of one that has only a `few`.
    """
    rng = np.random.default_rng(0)
    random = random_ancestors(expression)
    function = pm.compile(random, expression, mode=INTERPRETED, on_unused_input="ignore")
    point = {rv: rng.uniform(0.1, 0.9, known_shape(rv)).astype(rv.dtype) for rv in random}
    moves = {}
    with np.errstate(all="ignore"):
        value = np.array(function(*point.values()))
        for rv, held in point.items():
            for index in np.ndindex(held.shape if held.size <= few else ()):
                nudged = held.copy()
                nudged[index] = nudged[index] + 0.05
                name = f"{rv.name}{list(index) or ''}"
                moves[name] = abs(function(*{**point, rv: nudged}.values()) - value) > 0
    return value, moves


def require(value: Any, condition: Any, message: str, error: type[Exception] = ValueError) -> Any:
    """`value`, which raises an error whenever it is computed while `condition` is not all true."""
    return CheckAndRaise(error, message)(value, pt.all(condition))


def thawed(model: Any) -> Any:
    """A model that can be added to, which one from ``freeze_model`` cannot."""
    return clone_model(model) if isinstance(model, FrozenModel) else model


def copied(model: pm.Model) -> pm.Model:
    """A model that shares nothing with this one. ``model.copy()`` refuses initial values."""
    return cloudpickle.loads(cloudpickle.dumps(model))


def constrained(model: pm.Model) -> list[str]:
    """The potentials, and the variables with a transform other than their own.

    Either may change the prior in a way that forward draws miss, and leave it unnormalised.
    """
    transformed = [
        rv
        for rv in model.free_RVs
        if _constraints(model.rvs_to_transforms[rv])
        not in ([], _constraints(_default_transform(rv.owner.op, rv)))
    ]
    return [variable.name for variable in (*transformed, *model.potentials)]


def _constraints(transform: Any) -> list[type]:
    """The kinds of transform in a chain. `ValueSpace` reaches every reward, so it is left out."""
    if isinstance(transform, ChainedTransform):
        return [kind for step in transform.transform_list for kind in _constraints(step)]
    return [] if transform is None or isinstance(transform, ValueSpace) else [type(transform)]
