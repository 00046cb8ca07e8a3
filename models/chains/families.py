"""One way to talk to SciPy's three kinds of distribution.

They are the frozen univariate ones (``norm(...)``), the frozen multivariate ones, and the newer
classes (``Normal(...)``).
"""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np

from askwise.inference.arrays import Floats
from askwise.models.inputs.arranging import Axis, arrange, depth, names_along

#: The multivariate families known to read a leading axis as separate observations. Others differ:
#: `dirichlet` and `wishart` read the last.
_VECTORISED = {"multivariate_normal", "multivariate_t", "multinomial", "vonmises_fisher"}


def is_distribution(candidate: object) -> bool:
    """Whether something can score observations as a SciPy distribution does."""
    return hasattr(candidate, "logpdf") or hasattr(candidate, "logpmf")


def parameters(distribution: Any) -> list[tuple[Any, int]]:
    """The arguments of a frozen univariate distribution, each with its number of batch axes.

    The other kinds keep none as given.
    """
    given = [
        *enumerate(getattr(distribution, "args", ())),
        *getattr(distribution, "kwds", {}).items(),
    ]
    trials = (0, "p") if name(distribution) == "poisson_binom" else ()  # Its last axis is no batch.
    return [(part, depth(part) - (key in trials)) for key, part in given]


def batch_names(distribution: Any, axis: int) -> list[list[Any]]:
    """The labels that each parameter carries on an axis of the batch. Batches broadcast."""
    given = parameters(distribution) if is_distribution(distribution) else []
    most = max((axes for _, axes in given), default=0)
    reaching = [(part, axis - most + axes) for part, axes in given if most - axes <= axis < most]
    return [names for part, own in reaching if (names := names_along(part, own))]


def detach(distribution: Any, axes: Sequence[Axis]) -> Any:
    """Copy a distribution, sharing no arrays, with labelled parameters in the order of `axes`."""
    if not (hasattr(distribution, "rvs") or hasattr(distribution, "sample")):
        raise ValueError(
            f"a {name(distribution)} is not a SciPy distribution with rvs: pass no emission, and "
            "give its log-densities as y, (time, states)"
        )
    if callable(distribution):
        if getattr(distribution, "shapes", "any") not in (None, " "):
            raise ValueError(
                "emission needs parameters: pass poisson([3, 9]), for one, not poisson"
            )
        distribution = distribution()  # It needs none, as with `rv_histogram`.
    if not (given := parameters(distribution)):
        return pickle.loads(pickled(distribution))
    most, count = max(own for _, own in given), len(distribution.args)
    plain = [np.array(arrange("emission", part, axes[most - own : most])) for part, own in given]
    keywords = dict(zip(distribution.kwds, plain[count:], strict=True))
    return distribution.dist(*plain[:count], **keywords)


class _Pickler(cloudpickle.Pickler):
    """Two families come back wrong from a plain pickle or copy, so they are constructed anew."""

    def reducer_override(self, part: Any) -> Any:
        family = name(part) if is_distribution(part) and not callable(part) else None
        if family == "Normal":  # With no arguments it would be a standard one.
            return _construct, (family, (), {"mu": 0.0, "sigma": 1.0}), vars(part)
        if family == "poisson_binom":  # It would read its trials as a batch.
            return _construct, (family, part.args, part.kwds)
        return super().reducer_override(part)


def _construct(family: str, args: Any, keywords: Any) -> Any:
    from scipy import stats

    return getattr(stats, family)(*args, **keywords)


def pickled(holder: Any) -> bytes:
    """Pickle anything that holds distributions, at any depth."""
    _Pickler(stream := io.BytesIO()).dump(holder)
    return stream.getvalue()


def is_multivariate(distribution: Any) -> bool:
    """Whether one observation is a whole vector or matrix."""
    return not hasattr(distribution, "support")


def name(distribution: Any) -> str:
    """The name of the family."""
    family = getattr(distribution, "dist", None)
    return getattr(family, "name", None) or type(distribution).__name__.removesuffix("_frozen")


def is_discrete(distribution: Any) -> bool:
    """Whether it has a probability mass and not a density."""
    if hasattr(distribution, "sample"):  # The newer classes have both methods.
        return any(base.__name__ == "DiscreteDistribution" for base in type(distribution).__mro__)
    return hasattr(getattr(distribution, "dist", distribution), "logpmf")


def batch_shape(distribution: Any) -> tuple[int, ...]:
    """The shape of a univariate distribution's parameters, which must be valid."""
    with np.errstate(invalid="ignore"):
        lowest, _ = distribution.support()
    given = parameters(distribution)
    if np.isnan(lowest).any() or any(np.isnan(values).any() for values, _ in given):
        raise ValueError(f"the {name(distribution)} emission has invalid parameters")
    return np.broadcast_shapes(np.shape(lowest), *(np.shape(part)[:axes] for part, axes in given))


def observation_shape(distribution: Any) -> tuple[int, ...]:
    """The shape of one draw."""
    if is_multivariate(distribution):
        return draw(distribution, 2, np.random.default_rng(0)).shape[1:]
    return batch_shape(distribution)


def normal_parameters(distribution: Any) -> tuple[Floats, Floats] | None:
    """The means and standard deviations, (K,) each, if the distribution is normal."""
    if name(distribution) not in ("norm", "Normal"):
        return None
    with np.errstate(over="ignore"):
        variance = distribution.var() if name(distribution) == "norm" else distribution.variance()
    if not np.all((variance > 1e-300) & (variance < 1e300)):  # Squaring lost the scale.
        return None
    means, deviations = np.broadcast_arrays(distribution.mean(), np.sqrt(variance))
    return np.array(means, float, ndmin=1), np.array(deviations, float, ndmin=1)


def poisson_rates(distribution: Any) -> Floats | None:
    """The rates, (K,), if the distribution is Poisson and has not been shifted."""
    if name(distribution) != "poisson" or np.any(distribution.support()[0]):
        return None
    return np.array(distribution.mean(), float, ndmin=1)


def draw(distribution: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` times, along a new leading axis that SciPy may drop if `count` is 1."""
    if hasattr(distribution, "sample"):
        return np.asarray(distribution.sample(int(count), rng=rng))
    size = int(count) if is_multivariate(distribution) else (count, *batch_shape(distribution))
    return np.asarray(distribution.rvs(size=size, random_state=rng))


def log_density(distribution: Any, values: Floats) -> Floats:
    """The log of the density, or of the mass."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (distribution.logpmf if is_discrete(distribution) else distribution.logpdf)(values)


def marginal_log_density(distribution: Any, values: Floats) -> Floats:
    """Score observations (T, ...) as (T,), summing out the components that are NaN."""
    seen = ~np.isnan(values).reshape(len(values), -1)
    if not is_multivariate(distribution):
        by_component = log_density(distribution, values).reshape(seen.shape)
        return np.where(seen, by_component, 0.0).sum(axis=1)

    logs = np.zeros(len(values))
    whole = seen.all(axis=1)
    if whole.any() and name(distribution) in _VECTORISED:
        logs[whole] = log_density(distribution, values[whole])
    else:
        logs[whole] = [log_density(distribution, value) for value in values[whole]]
    for kept in np.unique(seen[seen.any(axis=1) & ~whole], axis=0):
        steps = np.flatnonzero((seen == kept).all(axis=1))
        logs[steps] = _marginal(distribution, kept, steps[0]).logpdf(values[steps][:, kept])
    return logs


def _marginal(distribution: Any, kept: np.ndarray, step: int) -> Any:
    from scipy import stats  # Slow to import, and whoever gets here has imported it already.

    block = np.ix_(kept, kept)
    if name(distribution) == "multivariate_normal":
        return stats.multivariate_normal(distribution.mean[kept], distribution.cov[block])
    if name(distribution) == "multivariate_t":
        return stats.multivariate_t(
            distribution.loc[kept], distribution.shape[block], distribution.df
        )
    raise ValueError(
        f"observation {step} is partly missing, which a {name(distribution)} emission cannot "
        "sum out; make the whole observation NaN"
    )
