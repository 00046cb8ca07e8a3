"""Hypotheses that are draws from a continuous distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from askwise.inference.arrays import Floats, Seed
from askwise.models.inputs.arranging import arrange
from askwise.models.inputs.labels import Labels
from askwise.models.people.boltzmann import Boltzmann, check_user, is_symbolic
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP

if TYPE_CHECKING:
    import xarray as xr

    from askwise.models.distributions.renewal import Source

_RENEW_BELOW = 0.2  # of the draws
_FEWEST_EFFECTIVE = 10


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws over ``chain`` and ``draw``, and the model that can renew them if it is known.

    The numbers of `user` may be variables, of which each draw has its own.
    """

    values: "xr.Dataset"
    var_name: str
    user: Boltzmann
    source: "Source | None" = None

    @classmethod
    def of(
        cls, idata: Any, var_name: str, user: Boltzmann | None, model: Any, random_seed: Seed
    ) -> Self:
        """Read the arguments of `Belief.from_draws`."""
        import pymc as pm
        import xarray as xr

        from askwise.models.distributions.fitted import require_fitted_data, was_sampled
        from askwise.models.distributions.renewal import Source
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
        if model and not is_prior:
            require_fitted_data(model, {**groups, "posterior": draws})
        user = (modelled_user(model) or _noted_user(draws)) if user is None else check_user(user)
        if user is None and not model and (groups.get("observed_data") or was_sampled(draws)):
            raise ValueError(
                "these draws do not say how the person answers: pass the fit's model=, or its "
                "person, as in user=Boltzmann(1.0)"
            )
        user = user or Boltzmann()
        source = model and Source.of(model, var_name, user, draws, is_prior, random_seed)
        return cls(draws.copy(deep=True), var_name, user, source)

    def hypotheses(self, mdp: MDP) -> tuple[Floats, Boltzmann]:
        """Each draw's reward, and a person with each draw's numbers."""
        from askwise.models.distributions.graphs import at_draws

        numbers: dict[str, Any] = {
            name: at_draws(value, self.values)
            for name, value in vars(self.user).items()
            if is_symbolic(value)
        }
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

    def renewed(self, history: Record, weights: Floats) -> Self:
        """Fresh draws from the model and each answer since, counted once."""
        if self.source is None:
            raise ValueError("renewing the draws needs the model: pass model= to Belief.from_draws")
        return replace(self, values=self.source.sample(history, self.values, weights))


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
