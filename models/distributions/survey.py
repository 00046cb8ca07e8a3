"""What a PyMC model was asked, and of which person.

It is kept in the graph, so that it follows every copy and rewrite of the model: the person's
variables are inputs of the answers' random variable, and everything else is held by its Op.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph.replace import graph_replace

from askwise.inference.arrays import Ints
from askwise.models.distributions.graphs import now, random_ancestors
from askwise.models.distributions.tabular import Tabular
from askwise.models.people.boltzmann import Boltzmann, is_symbolic
from askwise.models.queries.base import Query
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP


@dataclass(frozen=True, eq=False)
class Survey:
    """The questions behind a `Choices` or `Answers` variable.

    Attributes
    ----------
    subjects
        How many people answer. The table of log-probabilities has a row for each query and subject.
    rows : (n,)
        Each answer's row.
    index
        Each answer's label, if they came as a Series.
    """

    mdp: MDP
    queries: tuple[Query, ...]
    user: Boltzmann
    subjects: int
    rows: Any
    index: Any = None

    @property
    def optimal(self) -> bool:
        """Whether the rationality is infinite."""
        rationality = self.user.rationality
        return not is_symbolic(rationality) and bool(np.isinf(rationality).any())

    def variable(self, name: str, table: Any, **kwargs: Any) -> Any:
        """Add the answers to the model in context."""
        variables = variables_of(self.user)
        fixed = {key: value for key, value in vars(self.user).items() if key not in variables}
        context = self.mdp, self.queries, self.subjects, self.index, fixed, tuple(variables)
        return Tabular(name, table, self.rows, *variables.values(), context=context, **kwargs)

    def record(self, given: Ints) -> Record:
        """The questions as the model's data now has them, with these answers."""
        asked = now(self.rows).astype(np.intp) // self.subjects
        return Record(self.mdp, self.queries, asked, given).take(slice(None))


def surveys(source: Any) -> dict[str, Survey]:
    """Read each `Choices` and `Answers` variable of a model, or one variable, by name.

    A rationality or lapse that is not random, as after ``pm.do``, is read as its present value.
    """
    variables = [source] if is_symbolic(source) else getattr(source, "basic_RVs", [])
    observed = {rv: source.rvs_to_values[rv] for rv in getattr(source, "observed_RVs", [])}
    found = {}
    for variable in variables:
        if (context := getattr(variable.owner.op, "context", None)) is None:
            continue
        mdp, queries, subjects, index, fixed, names = context
        _, rows, *numbers = variable.owner.op.dist_params(variable.owner)
        person = dict(fixed)
        for name, number in zip(names, numbers, strict=True):
            number = observed.get(number, graph_replace(number, observed, strict=False))
            person[name] = number if random_ancestors(number) else now(number)
        found[variable.name] = Survey(mdp, queries, Boltzmann(**person), subjects, rows, index)
    return found


def modelled_user(model: Any) -> Boltzmann | None:
    """The response model of a model's answers, if it has any."""

    def same(one: Any, other: Any) -> bool:
        if is_symbolic(one) or is_symbolic(other):
            return one is other
        return np.array_equal(one, other)

    users = [survey.user for survey in surveys(model).values()]
    if not all(all(map(same, vars(users[0]).values(), vars(user).values())) for user in users):
        raise ValueError(f"the model has several response models, {users}; pass one as user=")
    return users[0] if users else None


def variables_of(user: Boltzmann) -> dict[str, Any]:
    """Those of a person's numbers that are PyTensor variables, by name."""
    return {name: value for name, value in vars(user).items() if is_symbolic(value)}
