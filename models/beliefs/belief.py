"""What is known about the reward."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from askwise.inference.arrays import Floats, Seed, frozen
from askwise.inference.bayes.loo import one_step_ahead
from askwise.inference.bayes.weights import effective_size, normalise
from askwise.models.beliefs.base import CARELESSNESS
from askwise.models.beliefs.draws import Draws
from askwise.models.beliefs.hypotheses import Hypotheses
from askwise.models.beliefs.mixture import Mixture
from askwise.models.beliefs.weighted import WeightedBelief
from askwise.models.inputs import checks
from askwise.models.inputs.arranging import vector
from askwise.models.inputs.words import counted
from askwise.models.people.boltzmann import Boltzmann
from askwise.models.queries.base import Query
from askwise.models.queries.record import Record
from askwise.models.scores.answered import Answered
from askwise.models.scores.observations import Folds, Observations
from askwise.models.worlds.arrivals import carried
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import RewardSet, reward_set
from askwise.models.worlds.unpaid import check_terminal_rewards

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from askwise.models.scores.predictive import LeaveOut

_FEW, _MANY = 10, 100  # Hypotheses that are left, and that there were.

# Stored checkpoints hold a digest of these, so they never change.
_FINITE = b"<class 'askwise.models.belief.Belief'>"
_DRAWN = b"<class 'askwise.models.draws.DrawnBelief'>"


class Belief(WeightedBelief):
    """Weighted reward hypotheses, and a model of the person who holds one of them.

    A belief never changes. Observing returns a new one, which shares the Q-values.

    Parameters
    ----------
    mdp
        The world.
    rewards
        ``(K, S)``, ``(K, S, A)``, a dict of named rewards, `Linear` or `Parametric`.
    user
        How the person answers. By default ``Boltzmann(1.0)``.
    prior
        Weights, by position or by hypothesis name. Uniform by default.

    Attributes
    ----------
    history
        The answers so far, as (query, answer) pairs.
    log_evidence
        The log-probability of those answers under the prior.
    sample
        The draws that the hypotheses are, if they are draws.
    """

    #: Whether an answer depends on when it was given.
    is_time_series: ClassVar[bool] = False

    def __init__(
        self, mdp: MDP, rewards: Any, user: Boltzmann | None = None, prior: Any = None
    ) -> None:
        if not isinstance(mdp, MDP):
            raise TypeError(f"mdp must be an MDP, not {type(mdp).__name__}")
        rewards = reward_set(mdp, rewards)
        shares = np.ones(len(rewards)) if prior is None else vector("prior", prior, rewards.labels)
        shares = checks.weights("prior", shares)
        hypotheses = Hypotheses(mdp, rewards, Boltzmann() if user is None else user)
        self._begin(Mixture(hypotheses, hypotheses.log_prior(shares)))

    def _begin(self, prior: Mixture, sample: Draws | None = None) -> None:
        self.mdp, self.mixture, self.sample = prior.hypotheses.mdp, prior, sample
        self.log_prior, self.log_evidence = frozen(prior.log_weights), 0.0
        self.history = Record.of(self.mdp)

    def _restarted(self, prior: Mixture, sample: Draws | None = None) -> Self:
        """A belief of this kind that begins from `prior`."""
        fresh = type(self).__new__(type(self))
        fresh._begin(replace(prior, drift=self.mixture.drift), sample)
        return fresh

    @staticmethod
    def of_sample(mdp: MDP, sample: Draws) -> "Belief":
        """The belief in which each draw is a hypothesis."""
        return Belief(mdp, *sample.hypotheses(mdp))._replace(sample=sample)

    @staticmethod
    def from_draws(
        mdp: MDP,
        idata: Any,
        var_name: str = "reward",
        user: Boltzmann | None = None,
        *,
        model: "pm.Model | None" = None,
        random_seed: Seed = None,
    ) -> "Belief":
        """Treat each draw of a fit as a hypothesis.

        Parameters
        ----------
        idata
            What ``pm.sample`` or ``pm.sample_prior_predictive`` returned.
        var_name
            The variable that holds the reward, ``(S,)`` or ``(S, A)``.
        user
            By default the one in the model's `Choices`, or the one that askwise saved with the
            draws. Its rationality and lapse may be variables of the model, to take one per draw.
        model
            The model that gave the draws; by default the one in context. With it, the draws are
            renewed once answers leave them worth under a fifth of their number. Without
            it, an answer that would leave under 10 effective draws is refused.
        """
        return Belief.of_sample(mdp, Draws.of(idata, var_name, user, model, random_seed))

    @staticmethod
    def from_model(
        mdp: MDP,
        model: "pm.Model",
        var_name: str = "reward",
        user: Boltzmann | None = None,
        *,
        draws: int = 2000,
        random_seed: Seed = None,
    ) -> "Belief":
        """Sample a PyMC model, usually just a prior, and pass the result to `from_draws`."""
        from askwise.models.distributions.renewal import first_draws

        rng = np.random.default_rng(random_seed)
        idata = first_draws(model, var_name, checks.whole_number("draws", draws, 2), rng)
        return Belief.from_draws(mdp, idata, var_name, user, model=model, random_seed=rng)

    @property
    def sampled(self) -> bool:
        return self.sample is not None

    @property
    def draws(self) -> "xr.Dataset":
        """The draws that the hypotheses are, with dimensions ``chain`` and ``draw``."""
        return self._require_sample().values

    # Learning

    def observe(self, query: Query, answer: Any) -> Self:
        return self.observe_record(Record.of(self.mdp, [(query, answer)]))

    def observe_all(self, answers: Iterable[tuple[Query, Any]]) -> Self:
        return self.observe_record(Record.of(self.mdp, answers))

    def observe_actions(self, states: Iterable[Any], actions: Iterable[Any]) -> Self:
        """Learn from recorded behaviour: each action was taken in the matching state."""
        return self.observe_record(Record.of_actions(self.mdp, states, actions))

    def observe_record(self, record: Record) -> Self:
        """Learn from answers that are already indexed. Every other way to observe ends here."""
        log_weights = self.mixture.log_weights
        joint = log_weights + self.hypotheses.total(record)
        if joint.max() == -np.inf:
            raise record.impossible(self.hypotheses.first_impossible(record, log_weights))
        log_weights, log_evidence = normalise(joint)
        updated = self._replace(
            mixture=replace(self.mixture, log_weights=frozen(log_weights)),
            log_evidence=self.log_evidence + float(log_evidence),
            history=self.history + record,
        )
        spent = self.sample is not None and self.sample.are_spent(updated.effective_size)
        return updated.refresh() if spent else updated

    def refresh(self) -> Self:
        """Renew a belief made of draws, from its model and each answer since."""
        sample, correction = self._require_sample().renewed(self.history, self.mixture)
        rewards, user = sample.hypotheses(self.mdp)
        guess = self.mixture.solution.plans.values[:, 0]
        hypotheses = Hypotheses(self.mdp, reward_set(self.mdp, rewards), user, guess)
        even = hypotheses.log_prior(np.full(len(rewards), 1 / len(rewards)))
        fresh = self._restarted(Mixture(hypotheses, even), sample)
        return fresh._replace(history=self.history, log_evidence=self.log_evidence + correction)

    def transfer(self, mdp: MDP, rewards: Any = None) -> Self:
        """Carry what has been learned to a world with other dynamics.

        The result has this belief's probabilities as its prior. Pass `rewards`, one for each
        hypothesis, if the states or actions differ. What `MDP.on_entering` made is paid on entering
        in the new world too. If the numbers leave in doubt whether it was, an error asks for
        `rewards`.
        """
        old = self.hypotheses.rewards
        if rewards is None and (mdp.states, mdp.actions) != (self.mdp.states, self.mdp.actions):
            raise ValueError("the new MDP has other states or actions, so pass its rewards too")
        new = self._carried(mdp) if rewards is None else reward_set(mdp, rewards)
        if len(new) != len(old):
            raise ValueError(f"expected a reward for each of {len(old)} hypotheses, not {len(new)}")
        unnamed = old.labels.numbered and not any(name in old.labels for name in new.labels)
        if not (unnamed or new.labels.numbered or new.labels.names == old.labels.names):
            new = new.take(old.labels.positions(new.labels).argsort())
        sample = self.sample
        if sample is not None and sample.source is not None:
            same = new.weights is None and np.array_equal(new.basis, old.basis)
            source = sample.source if same else None
            sample = replace(sample, source=source, earlier=(*sample.earlier, self.history))
        moved = Hypotheses(mdp, replace(new, labels=old.labels), self.user)
        return self._restarted(Mixture(moved, self.mixture.log_weights), sample)

    def _carried(self, mdp: MDP) -> RewardSet:
        """The same rewards under the dynamics of `mdp`."""
        old = known = self.hypotheses.rewards
        if self.sample and self.sample.source and self.sample.as_linear:
            known = self.sample.as_linear(self.sample.values)
        basis = frozen(carried(known.basis, known.arrivals, self.mdp, mdp))
        check_terminal_rewards(
            mdp, basis, "the rewards", among=mdp.is_terminal > self.mdp.is_terminal
        )
        return old if np.array_equal(basis, known.basis) else replace(known, basis=basis)

    def answering_as(self, user: Boltzmann) -> Self:
        others = Belief(self.mdp, self.hypotheses.rewards, user, self.mixture.shares)
        return self._restarted(others.mixture)

    def compact(self) -> Self:
        """Drop the hypotheses that are ruled out, if they are the majority."""
        mixture, kept = self.mixture, np.flatnonzero(self.mixture.shares)
        if 2 * len(kept) > len(mixture.shares) or mixture.drift:
            return self
        log_weights = mixture.log_weights[self.hypotheses.cases(kept)]
        sample = self.sample and replace(self.sample, source=None)
        return self._restarted(Mixture(self.hypotheses.take(kept), log_weights), sample)

    # In interviews and experiments

    def settled(self) -> set[Hashable]:
        return {query.identity for query in self.history.queries}

    def fingerprint(self) -> list[Any]:
        hypotheses, rewards = self.hypotheses, self.hypotheses.rewards
        return [
            *self.mdp.fingerprint(),
            *(rewards.basis, rewards.weights, self.mixture.log_weights),
            *(hypotheses.rationality, hypotheses.lapse, self.user.backup),
            _DRAWN if self.sampled else _FINITE,
        ]

    def predecessor(self) -> "Belief | None":
        make = self.sample.predecessor if self.sample and not len(self.history) else None
        return make() if make and not self.is_time_series else None

    # Whether to trust it

    def misfit(self) -> float:
        if not len(self.history):
            return 0.0
        total = self.hypotheses.total(self.history)
        prior, possible = self.log_prior.copy(), total > -np.inf
        if self.sampled:  # Renewed draws have seen the answers, which must be taken out again.
            prior[possible] = self.mixture.log_weights[possible] - total[possible]
        rivals = [prior + self.hypotheses.total(self.history, share) for share in CARELESSNESS]
        return float(logsumexp(rivals, b=1 / len(rivals)) - logsumexp(prior + total))

    @property
    def collapsed(self) -> bool:
        rewards = self.hypotheses.rewards
        if self.effective_size >= _FEW or (self.sample and self.sample.source):
            return False
        return self.sampled or (len(rewards) >= _MANY and rewards.look_drawn)

    def widened(self) -> Self:
        """Count the answers for less, until several hypotheses are in play again."""
        wanted = min(2 * _FEW, len(self.hypotheses.rewards) / 2)
        if self.effective_size >= wanted:
            return self
        total = self.hypotheses.total(self.history, CARELESSNESS[0])
        for heat in 0.8 ** np.arange(60):
            wider = replace(self.mixture, log_weights=normalise(self.log_prior + heat * total)[0])
            if effective_size(wider.shares) >= wanted:
                break
        return self._replace(mixture=wider)

    # How well it predicted

    @property
    def observations(self) -> Observations:
        """The answers, if they can be scored exactly."""
        if self.sampled:
            raise ValueError(
                "a belief made of draws cannot be scored exactly; fit its answers with aw.Answers, "
                "and score that fit"
            )
        if not len(self.history):
            raise ValueError("the belief has no answers to score: observe some first")
        return Observations.of(self.history)

    def one_step_terms(self) -> Floats:
        """The log-probability of each answer given the earlier ones. They sum to the evidence."""
        steps, table = self.hypotheses.term_table(self.history)
        return one_step_ahead(self.log_prior, table, steps)

    def fitted_terms(self) -> Floats:
        """The log-probability of each answer under the posterior."""
        return self._held_out(None)[1]

    def loo(self, groups: Iterable[Any] | None = None) -> "LeaveOut":
        """Exact leave-one-out predictive accuracy, in a form that ``az.compare`` accepts.

        With `groups`, one label per answer, a whole subject or episode is left out at a time.
        """
        from askwise.models.scores.predictive import LeaveOut

        observations = self.observations
        folds = None if groups is None else observations.folds(groups)
        without, within = self._held_out(folds)
        return LeaveOut.of(without, within, observations, folds)

    def answered(self) -> Answered:
        """The answers beside what was predicted for them, for a check of fit."""
        record, hypotheses = self.history, self.hypotheses
        if self.sampled:
            table = hypotheses.answer_table(record.queries)
            return Answered.of_draws(record.asked, record.given, table, self.weights, record)
        tables, predictive = partial(hypotheses.tables, record.queries), self._held_out(None)[0]
        return Answered(record.asked, record.given, tables, self.weights, predictive, record)

    def before_answers(self) -> Self:
        """The prior, over the present hypotheses."""
        return self._restarted(Mixture(self.hypotheses, self.log_prior), self.sample)

    # Other libraries

    def to_datatree(self, draws: int = 1000, random_seed: Seed = None) -> "xr.DataTree":
        """Four chains of independent posterior draws, with the exact probabilities, for ArviZ.

        The groups are ``posterior``, ``exact``, ``observed_data`` and ``log_likelihood``. Draws of
        the reward, and the log-likelihood, are left out if they would pass 20 million numbers.
        """
        from askwise.models.beliefs.export import to_datatree

        if self.sampled:
            raise ValueError("this belief is already made of draws: see its .draws and .weights")
        posterior = self.mixture, self.log_prior, self.history, self.log_evidence
        return to_datatree(*posterior, draws, random_seed)

    def to_pymc(self) -> "pm.Model":
        """The same model in PyMC: a categorical ``"hypothesis"`` and the observed ``"answer"``."""
        from askwise.models.distributions.finite import finite_model

        hypotheses, history = self.hypotheses, self.history
        table = hypotheses.answer_table(history.queries) if len(history) else None
        log_prior = self.log_prior.reshape(hypotheses.shape)
        return finite_model(log_prior, hypotheses.grid, int(self.weights.argmax()), history, table)

    def __repr__(self) -> str:
        count, leaders = len(self.probabilities), self.probabilities.nlargest(3)
        known = f"{counted(len(self.history), 'answer')}, regret {self.regret():.4g}"
        if self.sampled:
            return f"{type(self).__name__}({count} draws worth {self.effective_size:.0f}, {known})"
        likeliest = ", ".join(f"{name!r} {chance:.3g}" for name, chance in leaders.items())
        hypotheses = counted(count, "hypothesis", "hypotheses")
        return f"{type(self).__name__}({hypotheses}, {known}; likeliest: {likeliest})"

    def _held_out(self, folds: Folds | None) -> Floats:
        groups = folds.numbers if folds else None
        return self.hypotheses.held_out(self.history, self.log_prior, groups)

    def _require_sample(self) -> Draws:
        if self.sample is None:
            raise ValueError("this belief has finite hypotheses, and is not made of draws")
        return self.sample
