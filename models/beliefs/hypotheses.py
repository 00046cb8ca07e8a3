"""Everything about a belief that answers do not change."""

import bisect
import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from askwise.inference.arrays import Floats, Ints, Mask, frozen
from askwise.inference.bayes.choice import log_choice
from askwise.inference.bayes.loo import Tally, held_out, held_out_groups
from askwise.inference.bayes.low_rank import ROUNDING
from askwise.inference.planning.planner import Plans
from askwise.models.inputs import limits
from askwise.models.inputs.arranging import arrange
from askwise.models.people.boltzmann import Boltzmann, Grid, check_user, is_symbolic
from askwise.models.queries.base import Query, batches
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import RewardSet, check_belief_size

_TABLE_ENTRIES = 200_000


class Hypotheses:
    """The J cases that a belief weighs, with their plans: a `Person` made of NumPy arrays.

    A case is one of K rewards with one rationality. Usually J = K. A grid of G rationalities
    gives J = G * K cases, with the rewards varying fastest.

    Attributes
    ----------
    levels : (K,)
        What must be added to the values in `plans`, which leave out any huge constant.
    """

    def __init__(
        self, mdp: MDP, rewards: RewardSet, user: Boltzmann, guess: Floats | None = None
    ) -> None:
        self.mdp, self.rewards, self.user = mdp, rewards, check_user(user)
        self.grid = user.rationality if isinstance(user.rationality, Grid) else None
        self.shape = (len(self.grid.values) if self.grid else 1, len(rewards))
        self._check_table(answers=mdp.n_actions)
        self.rationality = self._per_case(
            "rationality", self.grid.values[:, None] if self.grid else user.rationality
        )
        self.lapse = self._per_case("lapse", user.lapse)
        self._centred, self.levels = rewards.centred(mdp)
        self.plans = mdp.planner.solve(self._centred.columns, len(rewards), guess=guess)
        # The largest optimal value under each reward, in magnitude.
        self.scales = np.maximum(self.plans.values.max(axis=0), -self.plans.values.min(axis=0))
        self._own_plans = self._soft_plans() if user.backup == "soft" else self.plans
        # Rounding must not decide between options that are equally good.
        optimal = np.isinf(self.rationality)
        error = self._spread(self._own_plans.error) + self._spread(np.spacing(abs(self.levels)))
        self._tie = 2 * error * optimal if optimal.any() else None

    def __len__(self) -> int:
        return len(self.rationality)

    @functools.cached_property
    def planned(self) -> RewardSet:
        """The rewards without their `levels`, in the form that is quickest to average."""
        # Far-sighted values would magnify its rounding past what is promised.
        near = self.mdp.planner.method.horizon < 2e4
        return self._centred.factored() if near else self._centred

    @property
    def factoring_error(self) -> float:
        """The most that the form of `planned` can change a value by."""
        if self.planned is self._centred:
            return 0.0
        return ROUNDING * self._centred.bound * (1 + self.mdp.planner.method.horizon)

    def q(self, states: Ints) -> Floats:
        q = self._spread(self._own_plans.q[states])
        return q if self._centred is self.rewards else q + self._spread(self.levels)

    def reward(self, states: Ints, actions: Ints) -> Floats:
        self._check_table(steps=states.size)
        return self._spread(self.rewards.at(states, actions))

    def choose(self, utilities: Floats, available: Mask | None = None) -> Floats:
        lapse = self.lapse if self.lapse.any() else None
        with np.errstate(all="ignore"):
            return log_choice(utilities, self.rationality, lapse, available, self._tie)

    def log_prior(self, shares: Floats) -> Floats:
        """The log-probability (J,) of each case, from that of each reward and the grid's prior."""
        with np.errstate(divide="ignore"):
            levels = np.log(self.grid.prior if self.grid else [1.0])
            return np.add.outer(levels, np.log(shares)).ravel()

    def by_reward(self, weights: Floats) -> Floats:
        """Sum weights (..., J) over the rationalities, leaving (..., K)."""
        return (
            weights.reshape(*weights.shape[:-1], *self.shape).sum(axis=-2) if self.grid else weights
        )

    def cases(self, rewards: Ints) -> Ints:
        """The positions of all cases of some rewards."""
        return np.add.outer(np.arange(self.shape[0]) * self.shape[1], rewards).ravel()

    def take(self, rewards: Ints) -> Self:
        """Keep the cases of some rewards, without planning again."""
        kept, cases = copy.copy(self), self.cases(rewards)
        kept.rewards, kept.shape = self.rewards.take(rewards), (self.shape[0], len(rewards))
        kept.rationality, kept.lapse = self.rationality[cases], self.lapse[cases]
        same = self._centred is self.rewards
        kept._centred = kept.rewards if same else self._centred.take(rewards)
        kept.planned = (
            kept._centred if self.planned is self._centred else self.planned.take(rewards)
        )
        kept.levels = self.levels[rewards]
        kept.plans, kept.scales = self.plans.take(rewards), self.scales[rewards]
        hard = self._own_plans is self.plans
        kept._own_plans = kept.plans if hard else self._own_plans.take(cases)
        kept._tie = None if self._tie is None else self._tie[cases]
        return kept

    def log_likelihood(self, queries: Sequence[Query]) -> Floats:
        """Log-probabilities (queries, answers, J) for one of the runs that `batches` gives."""
        self._check_table(answers=len(queries[0].answers(self.mdp)))
        return np.asarray(type(queries[0]).log_likelihood(queries, self), float)

    def runs(self, queries: Sequence[Query]) -> Iterator[tuple[Ints, list[Query]]]:
        """Deal any queries, with their positions, into runs whose likelihoods stay in cache."""
        return batches(queries, self.mdp, lambda _: _TABLE_ENTRIES // len(self))

    def tables(self, queries: Sequence[Query]) -> Iterator[tuple[Ints, Floats]]:
        """The positions and log-likelihoods of any queries, a few at a time."""
        return ((positions, self.log_likelihood(run)) for positions, run in self.runs(queries))

    def answer_table(self, queries: Sequence[Query]) -> Floats:
        """Log-probabilities (queries, answers, J), padded with minus infinity."""
        width = max(len(query.answers(self.mdp)) for query in queries)
        limits.check_size(
            "the table of answers", questions=len(queries), answers=width, hypotheses=len(self)
        )
        whole = np.full((len(queries), width, len(self)), -np.inf)
        for positions, table in self.tables(queries):
            whole[positions, : table.shape[1]] = table
        return whole

    def terms(self, record: Record) -> tuple[Ints, Iterator[tuple[Ints, Floats]]]:
        """The log-likelihoods of a record, worked out once for each distinct question and answer.

        Returns each step's number among the distinct pairs, and pieces of the table: some of
        those numbers, with their rows (n, J).
        """
        width = record.given.max(initial=0) + 1
        pairs, steps = np.unique(record.asked * width + record.given, return_inverse=True)
        numbers = np.full((len(record.queries), width), -1)
        numbers.flat[pairs] = range(len(pairs))

        def pieces() -> Iterator[tuple[Ints, Floats]]:
            for positions, table in self.tables(record.queries):
                queries, answers = np.nonzero(numbers[positions] >= 0)
                yield numbers[positions[queries], answers], table[queries, answers]

        return steps, pieces()

    def term_table(self, record: Record) -> tuple[Ints, Floats]:
        """`terms`, with the pieces joined."""
        steps, pieces = self.terms(record)
        count = int(steps.max(initial=-1)) + 1
        limits.check_size("the table of likelihoods", answers=count, hypotheses=len(self))
        table = np.empty((count, len(self)))
        for numbers, rows in pieces:
            table[numbers] = rows
        return steps, table

    def total(self, record: Record, careless: float = 0.0) -> Floats:
        """The log-likelihood (J,) of a whole record, if a share of the answers is `careless`."""
        steps, pieces = self.terms(record)
        counts, total = np.bincount(steps).astype(float), np.zeros(len(self))
        if careless:
            guesses = np.empty(len(counts))
            guesses[steps] = careless * record.guessing()
        for numbers, rows in pieces:
            if careless:
                rows = np.log((1 - careless) * np.exp(rows) + guesses[numbers, None])
            total += np.einsum("n,nj->j", counts[numbers], rows)
        return total

    def held_out(self, record: Record, log_prior: Floats, groups: Ints | None = None) -> Floats:
        """Each answer's or group's log-probability given all the others, and given all: (2, n)."""
        steps, pieces = self.terms(record)
        joint, counts = Tally.of(log_prior), np.bincount(steps).astype(float)
        for numbers, rows in pieces:
            joint = joint.plus(Tally.of(rows).combined(counts[numbers]))
        if groups is not None:
            return held_out_groups(joint, self.term_table(record)[1], steps, groups)
        scores = np.empty((2, len(counts)))
        for numbers, rows in self.terms(record)[1]:
            scores[:, numbers] = held_out(joint, Tally.of(rows))
        return scores[:, steps]

    def first_impossible(self, record: Record, log_weights: Floats) -> int:
        """The step of a record after which none of the weighted cases is left."""

        def ruled_out(step: int) -> bool:
            return bool((log_weights + self.total(record.take(slice(step + 1)))).max() == -np.inf)

        return bisect.bisect_left(range(len(record)), True, key=ruled_out)

    def _check_table(self, **sides: int) -> None:
        cases = {"rationalities": self.shape[0], "hypotheses": self.shape[1]}
        limits.check_size("weighing one question", **sides, **cases, copies=4)

    def _per_case(self, name: str, value: Floats | float) -> Floats:
        if is_symbolic(value):
            raise TypeError(
                f"a belief needs numbers for its {name}; for a fit, use Belief.from_draws"
            )
        value = arrange(name, value, [self.rewards.labels])
        if np.shape(value) not in [(), self.shape[1:]] and not (
            self.grid and name == "rationality"
        ):
            raise ValueError(
                f"{name} must be one number or one per hypothesis ({self.shape[1]}), but has shape "
                f"{np.shape(value)}; for an uncertain rationality, use Grid"
            )
        return frozen(np.broadcast_to(value, self.shape).flatten())

    def _spread(self, array: Floats) -> Floats:
        """Repeat an array (..., K) for each rationality."""
        return array if array.shape[-1] == len(self) else np.tile(array, self.shape[0])

    def _soft_plans(self) -> Plans:
        check_belief_size(self.mdp, len(self))
        reward_of, optimal = np.arange(len(self)) % len(self.rewards), np.isinf(self.rationality)
        plans = self.mdp.planner.solve(
            lambda cases: self._centred.columns(reward_of[cases]),
            len(self),
            np.where(optimal, 1.0, self.rationality),
        )
        for soft, hard in zip(plans, self.plans, strict=True):  # The hard backup is the limit.
            soft[..., optimal] = hard[..., reward_of[optimal]]
        return plans
