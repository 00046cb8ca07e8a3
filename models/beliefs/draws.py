"""Hypotheses that are draws from a continuous distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from askwise.inference.arrays import Floats, Mask, Seed
from askwise.inference.bayes.resample_move import CannotMixError, Mover
from askwise.inference.bayes.weights import normalise
from askwise.inference.kernels.threads import stop_if_cancelled
from askwise.models.beliefs.hypotheses import Hypotheses
from askwise.models.beliefs.mixture import Mixture
from askwise.models.inputs.arranging import arrange
from askwise.models.inputs.labels import Labels
from askwise.models.people.boltzmann import Boltzmann, check_user, is_symbolic
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import RewardSet

if TYPE_CHECKING:
    import xarray as xr

    from askwise.models.distributions.renewal import ModelSource

_RENEW_BELOW = 0.2  # of the draws
_FEWEST_EFFECTIVE = 10


class Source(Protocol):
    """The distribution behind some draws, as functions of unconstrained points (n, D)."""

    @property
    def discrete(self) -> Mask:
        """Which coordinates are whole numbers."""

    def points(self, values: "xr.Dataset") -> Floats:
        """Where some draws lie."""

    def at(self, points: Floats) -> tuple[Floats, "xr.Dataset", Boltzmann]:
        """The log-density, the draws as one chain, and a person with each draw's numbers."""

    def in_pymc(self) -> "ModelSource":
        """The same distribution, for NUTS and for diagnosis."""


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws over ``chain`` and ``draw``, and the model that can renew them if it is known.

    The numbers of `user` may be variables, of which each draw has its own.

    Attributes
    ----------
    earlier
        Answers given in other worlds, before the belief was transferred.
    seen
        How many answers, from the first in `earlier` on, the draws already allow for.
    predecessor
        For `BaseBelief.predecessor`.
    as_linear
        Gives the rewards of some draws as weights on features, if `source` is known to be that.
    """

    values: "xr.Dataset"
    var_name: str
    user: Boltzmann
    source: Source | None = None
    seed: int = 0
    earlier: tuple[Record, ...] = ()
    seen: int = 0
    predecessor: Callable[[], Any] | None = None
    as_linear: "Callable[[xr.Dataset], RewardSet] | None" = None

    @classmethod
    def of(
        cls, idata: Any, var_name: str, user: Boltzmann | None, model: Any, random_seed: Seed
    ) -> Self:
        """Read the arguments of `Belief.from_draws`."""
        import pymc as pm
        import xarray as xr

        from askwise.models.distributions.fitted import require_fitted_data, was_sampled
        from askwise.models.distributions.renewal import ModelSource
        from askwise.models.distributions.survey import modelled_user

        model = model or pm.Model.get_context(error_if_none=False)
        groups = dict(idata.children) if isinstance(idata, xr.DataTree) else {}
        is_prior = bool(groups) and "posterior" not in groups
        if is_prior and "prior" not in groups:
            raise ValueError(f"idata has no posterior or prior group, only {list(groups)}")
        draws = groups["prior" if is_prior else "posterior"] if groups else idata
        if isinstance(draws, xr.DataTree):
            groups = dict(draws.parent.children) if draws.parent else {}
            draws = draws.to_dataset()
        if not isinstance(draws, xr.Dataset) or not {"chain", "draw"} <= set(draws.dims):
            raise TypeError("idata must be what pm.sample returns, or a Dataset of chain and draw")
        _per_draw(draws, var_name)
        if model and is_prior and (model.observed_RVs or model.potentials):
            raise ValueError("these are prior draws, but the model holds data; pass its posterior")
        if model and not is_prior:
            require_fitted_data(model, {**groups, "posterior": draws})
        user = (modelled_user(model) or _noted_user(draws)) if user is None else check_user(user)
        if user is None and not model and (groups.get("observed_data") or was_sampled(draws)):
            raise ValueError(
                "these draws do not say how the person answers: pass the fit's model=, or its "
                "person, as in user=Boltzmann(1.0)"
            )
        user = user or Boltzmann()
        draws, seed = draws.copy(deep=True), int(np.random.default_rng(random_seed).integers(2**63))
        source = model and ModelSource.frozen(model, var_name, user, draws)
        return cls(draws, var_name, user, source, seed)

    def hypotheses(self, mdp: MDP) -> tuple[Floats, Boltzmann]:
        """Each draw's reward, and a person with each draw's numbers."""
        numbers: dict[str, Any] = {n: x for n, x in vars(self.user).items() if is_symbolic(x)}
        if numbers:
            from askwise.models.distributions.graphs import at_draws

            numbers = {name: at_draws(value, self.values) for name, value in numbers.items()}
        if any(values.ndim > 1 for values in numbers.values()):
            raise ValueError("the model has several people: pass the one to be asked as user=")
        return _per_draw(self.values, self.var_name, mdp.axes), replace(self.user, **numbers)

    def are_spent(self, effective: float) -> bool:
        """Whether draws that are worth so few need renewing. Too few that cannot be is an error."""
        count = self.values.sizes["chain"] * self.values.sizes["draw"]
        if self.source is None and effective < min(_FEWEST_EFFECTIVE, count / 10):
            raise ValueError(
                f"this would leave {effective:.1f} effective draws of {count}, too "
                "few to trust; pass model= to Belief.from_draws so that they can be renewed"
            )
        return self.source is not None and effective < _RENEW_BELOW * count

    def renewed(self, history: Record, mixture: Mixture) -> tuple[Self, float]:
        """Fresh draws from the model and each answer since, counted once.

        `mixture` is these draws, weighted by the answers. Its weights gave a rough log evidence,
        and the second result is what to add to that.
        """
        if (source := self.source) is None:
            raise ValueError(
                "renewing the draws needs their model: pass model= to Belief.from_draws. A "
                "transfer that changes the rewards leaves the model behind"
            )
        records = (*self.earlier, history)
        seen = sum(map(len, records))
        rng, guess = np.random.default_rng([self.seed, seen]), mixture.solution.plans.values[:, 0]

        def score(points: Floats, known: Hypotheses | None = None) -> Floats:
            log_density, values, user = source.at(points)
            rewards = _per_draw(values, self.var_name, history.mdp.axes)
            return self._scores(log_density, rewards, user, records, guess, known)

        points = source.points(self.values)
        scores = score(points, mixture.hypotheses)
        try:
            points, log_evidence = Mover(score, source.discrete, rng).renew(points, scores)
        except CannotMixError:
            stop_if_cancelled()
            model = source.in_pymc()
            values = model.sample(records, self.values, mixture.weights, rng)
            return replace(self, values=values, user=model.user, seen=seen), 0.0
        rough = float(normalise(scores[1])[1]) - np.log(len(points))
        _, values, user = source.at(points)
        return replace(self, values=values, user=user, seen=seen), log_evidence - rough

    def _scores(
        self,
        log_density: Floats,
        rewards: Floats,
        user: Boltzmann,
        records: Sequence[Record],
        guess: Floats,
        known: Hypotheses | None,
    ) -> Floats:
        """The log-density (n,) with the answers that were seen, and the others' log-likelihood."""
        count, passed = len(rewards), 0
        usable = np.isfinite(log_density) & (abs(rewards).reshape(count, -1).max(axis=1) < 1e100)
        basis = np.moveaxis(rewards.reshape(count, len(guess), -1), 0, -1)
        table = RewardSet(Labels("hypothesis", count), np.where(usable, basis, 0.0))
        scores = np.array([np.where(usable, log_density, -np.inf), np.zeros(count)])
        # An answer that an optimal person cannot give must still tell a near miss from a far one.
        careless = 1e-100 * np.isinf(user.rationality).any()
        for record in filter(len, records):
            solved = known is not None and known.mdp is record.mdp
            hypotheses = known if known and solved else Hypotheses(record.mdp, table, user, guess)
            cut = max(self.seen - passed, 0)
            for row, steps in enumerate([slice(cut), slice(cut, None)]):
                scores[row] += hypotheses.total(record.take(steps), careless)
            passed += len(record)
        return scores


def note_user(posterior: Any, rationality: float | str, backup: str, lapse: float | str) -> None:
    """Write the person into a posterior's attributes. A number that varies is a variable's name."""
    posterior.attrs.update(user_rationality=rationality, user_backup=backup, user_lapse=lapse)


def _noted_user(draws: "xr.Dataset") -> Boltzmann | None:
    if "user_backup" not in draws.attrs:
        return None
    noted = draws.attrs["user_rationality"], draws.attrs["user_lapse"]
    rationality, lapse = (_per_draw(draws, x) if isinstance(x, str) else x for x in noted)
    return Boltzmann(rationality, draws.attrs["user_backup"], lapse)


def _per_draw(draws: "xr.Dataset", name: str | None, axes: Sequence[Labels] = ()) -> Floats:
    if name not in draws.data_vars:
        raise ValueError(
            f"the draws hold no variable {name!r}, only {list(draws.data_vars)}; "
            "name it in the model with pm.Deterministic"
        )
    values = arrange(str(name), draws[name], ["chain", "draw", *axes]).to_numpy()
    return np.reshape(values, (-1, *values.shape[2:]))
