"""Beliefs whose hypotheses are draws from a continuous distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from askwise.inference.arrays import Floats, Seed
from askwise.inference.bayes.weights import effective_size
from askwise.models.beliefs.belief import Belief
from askwise.models.inputs.arranging import arrange
from askwise.models.inputs.labels import Labels
from askwise.models.inputs.words import counted
from askwise.models.people.boltzmann import Boltzmann, check_user, is_symbolic
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP

if TYPE_CHECKING:
    import xarray as xr

    from askwise.models.distributions.renewal import Source

_REFRESH_BELOW = 0.2  # of the draws
_FEWEST_EFFECTIVE = 10


@dataclass(frozen=True, init=False, eq=False, repr=False)
class DrawnBelief(Belief):
    """What `Belief.from_draws` returns. Answers reweight the draws, and MCMC renews them.

    Attributes
    ----------
    draws
        The draws that the hypotheses are, with dimensions ``chain`` and ``draw``.
    """

    sampled: ClassVar[bool] = True

    draws: "xr.Dataset"
    source: "Source | None"

    def __init__(
        self, mdp: MDP, draws: "xr.Dataset", var_name: str, user: Boltzmann, source: "Source | None"
    ) -> None:
        from askwise.models.distributions.graphs import at_draws

        numbers: dict[str, Any] = {
            name: at_draws(value, draws) for name, value in vars(user).items() if is_symbolic(value)
        }
        super().__init__(mdp, _per_draw(draws, var_name, mdp.axes), replace(user, **numbers))
        vars(self).update(draws=draws, source=source)

    @property
    def effective_size(self) -> float:
        """How many equally weighted draws the weighted ones are worth."""
        return effective_size(self.hypotheses.by_reward(self.weights))

    def observe_record(self, record: Record) -> Self:
        updated, count = super().observe_record(record), len(self.hypotheses.rewards)
        if self.source is not None and updated.effective_size < _REFRESH_BELOW * count:
            return updated.refresh()
        if updated.effective_size < min(_FEWEST_EFFECTIVE, count / 10):
            raise ValueError(
                f"this would leave {updated.effective_size:.1f} effective draws of {count}, too "
                "few to trust; pass model= to Belief.from_draws so that they can be renewed"
            )
        return updated

    def refresh(self) -> Self:
        """Draw afresh by MCMC, from the model and each answer since, counted once."""
        if self.source is None:
            raise ValueError("renewing the draws needs the model: pass model= to Belief.from_draws")
        draws = self.source.sample(self.history, self.draws, self.weights)
        fresh = type(self)(self.mdp, draws, self.source.var_name, self.source.user, self.source)
        return fresh._replace(history=self.history, log_evidence=self.log_evidence)

    def transfer(self, mdp: MDP, rewards: Any = None) -> Self:
        moved = super().transfer(mdp, rewards)
        renewable = self.source is not None and rewards is None
        return moved._replace(
            source=self.source.after(self.history) if self.source and renewable else None
        )

    def __repr__(self) -> str:
        return (
            f"DrawnBelief({len(self.hypotheses.rewards)} draws worth {self.effective_size:.0f}, "
            f"{counted(len(self.history), 'answer')}, regret {self.regret():.4g})"
        )


def from_draws(
    mdp: MDP, idata: Any, var_name: str, user: Boltzmann | None, model: Any, random_seed: Seed
) -> DrawnBelief:
    """Implement `Belief.from_draws`."""
    import pymc as pm
    import xarray as xr

    from askwise.models.distributions.renewal import Source
    from askwise.models.distributions.survey import modelled_user

    model, is_prior = model or pm.Model.get_context(error_if_none=False), False
    user = check_user((modelled_user(model) or Boltzmann()) if user is None else user)
    if isinstance(idata, xr.DataTree) and idata.children:
        is_prior = "posterior" not in idata.children
        if is_prior and "prior" not in idata.children:
            raise ValueError(f"idata has no posterior or prior group, only {list(idata.children)}")
        idata = idata["prior" if is_prior else "posterior"]
    draws = idata.to_dataset() if isinstance(idata, xr.DataTree) else idata
    if not isinstance(draws, xr.Dataset) or not {"chain", "draw"} <= set(draws.dims):
        raise TypeError("idata must be what pm.sample returns, or a Dataset over chain and draw")
    _per_draw(draws, var_name)
    source = model and Source.of(model, var_name, user, draws, is_prior, random_seed)
    return DrawnBelief(mdp, draws.copy(deep=True), var_name, user, source)


def _per_draw(draws: "xr.Dataset", name: str | None, axes: Sequence[Labels] = ()) -> Floats:
    if name not in draws.data_vars:
        raise ValueError(
            f"the draws hold no variable {name!r}, only {list(draws.data_vars)}; "
            "name it in the model with pm.Deterministic"
        )
    values = arrange(str(name), draws[name], ["chain", "draw", *axes]).to_numpy()
    return np.reshape(values, (-1, *values.shape[2:]))
