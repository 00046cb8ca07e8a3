"""A whole problem: the world, what the person might want, and what may be asked."""

import difflib
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from askwise.files.continuous import ContinuousWeights, WeightPrior
from askwise.files.hypotheses import build_rewards
from askwise.files.questions import Offer, read_wording
from askwise.files.schema import Distribution
from askwise.files.settings import read_settings
from askwise.files.text import FilePath, blaming
from askwise.files.world import build_world
from askwise.inference.arrays import Floats, Seed
from askwise.models.beliefs.belief import Belief
from askwise.models.domains import BUILT_IN
from askwise.models.people.boltzmann import Boltzmann, Grid
from askwise.models.queries.base import Query
from askwise.models.queries.wording import Wording
from askwise.models.worlds.mdp import MDP
from askwise.models.worlds.rewards import RewardSet, check_belief_size

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """What `load_problem` returns. Nothing is planned until `belief` is called.

    Attributes
    ----------
    name
        The built-in domain, or the file's name; for ``problem.toml``, its folder's.
    title, description
        What the person is told at the outset.
    rewards
        Finite hypotheses, or priors on the weights of features.
    prior : (K,), or None for uniform
    user
        How the person answers. For a rationality with a distribution, see `model`.
    """

    name: str
    title: str
    description: str
    mdp: MDP
    rewards: RewardSet | ContinuousWeights
    prior: Floats | None
    user: Boltzmann
    offer: Offer
    wording: Wording
    _built_in: Belief | None = None

    @property
    def continuous(self) -> bool:
        """Whether the weights have distributions."""
        return isinstance(self.rewards, ContinuousWeights)

    def belief(self, random_seed: Seed = 0) -> Belief:
        """What is believed before any answer. The seed matters only for continuous weights."""
        if isinstance(self.rewards, RewardSet):
            return self._built_in or Belief(self.mdp, self.rewards, self.user, self.prior)
        prior = WeightPrior(self.rewards, self.mdp, self.user)
        return Belief.of_sample(self.mdp, prior.first_draws(random_seed))

    def queries(self, belief: Belief, state: Any = None) -> list[Query]:
        """The questions on offer, with their costs. Routes to compare are made to suit `belief`."""
        return self.offer.queries(belief, state)

    def model(self) -> tuple["pm.Model", Boltzmann]:
        """A new PyMC model of the continuous prior, and the response model that goes with it.

        Its variables are ``weight``, ``reward`` and, if that is uncertain, ``rationality``.
        """
        if isinstance(self.rewards, RewardSet):
            raise ValueError("this problem has finite hypotheses; use problem.belief().to_pymc()")
        return WeightPrior(self.rewards, self.mdp, self.user).model()

    def __repr__(self) -> str:
        rewards = self.rewards
        wants = (
            f"{len(rewards)} hypotheses" if isinstance(rewards, RewardSet) else "continuous weights"
        )
        return f"Problem({self.name!r}: {self.mdp}, {wants})"


def load_problem(source: FilePath) -> Problem:
    """Load a TOML problem file, or else the built-in domain of that name.

    Paths in the file are relative to it. Nothing in it is ever run as code.
    """
    path = Path(source)
    if path.is_dir():
        path /= "problem.toml"
    if isinstance(source, str) and source in BUILT_IN and not path.is_file():
        return _built_in(source)
    if not path.exists():
        nearest = difflib.get_close_matches(str(source).lower(), BUILT_IN, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"those are {', '.join(BUILT_IN)}"
        raise FileNotFoundError(f"there is no file {path}, nor such a built-in problem; {hint}")
    return _from_file(path)


def built_in_description(name: str) -> str:
    """The opening paragraph of a domain's docstring, which is written to be told to the person."""
    return " ".join((inspect.getdoc(BUILT_IN[name]) or "").split("\n\n")[0].split())


def _built_in(name: str) -> Problem:
    belief = BUILT_IN[name]()
    return Problem(
        name,
        name.replace("-", " ").capitalize(),
        built_in_description(name),
        belief.mdp,
        belief.hypotheses.rewards,
        belief.probabilities.to_numpy(),
        belief.user,
        Offer(tuple(belief.default_queries())),
        Wording(belief.mdp),
        belief,
    )


def _from_file(path: Path) -> Problem:
    settings = read_settings(path)
    name = path.resolve().parent.name if path.stem == "problem" else path.stem
    world = build_world(settings, path)
    mdp = world.mdp
    rewards, prior = build_rewards(settings, world, path)
    with blaming(path):
        if not mdp.start[~mdp.is_terminal].any():
            raise ValueError("start is a terminal state, so there is nothing to decide")
        rationality: Any = settings.rationality
        if isinstance(rationality, list):
            if isinstance(rewards, RewardSet) and settings.backup == "soft":
                check_belief_size(mdp, len(rewards) * len(rationality))
            with blaming("rationality"):
                rationality = Grid(rationality)
        elif isinstance(rationality, Distribution):
            rationality = 1.0  # The model's variable takes its place.
        return Problem(
            name,
            settings.title or name,
            settings.description.strip(),
            mdp,
            rewards,
            prior,
            Boltzmann(rationality, settings.backup, settings.lapse),
            Offer.of(settings, mdp),
            read_wording(settings, mdp),
        )
