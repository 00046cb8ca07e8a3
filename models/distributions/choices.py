"""A person's answers as an observed variable in the user's own PyMC model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr

from askwise.models.distributions.dims import labels_now
from askwise.models.distributions.graphs import known_shape, require
from askwise.models.distributions.subjects import Subjects
from askwise.models.distributions.survey import Survey
from askwise.models.inputs.arranging import paired
from askwise.models.people.boltzmann import Boltzmann, is_symbolic
from askwise.models.queries.action import ActionQuery
from askwise.models.queries.base import Query, batches
from askwise.models.queries.record import Record
from askwise.models.worlds.mdp import MDP


def Choices(
    name: str,
    mdp: MDP,
    reward: Any,
    states: Any,
    user: Boltzmann | None = None,
    *,
    subject: Any = None,
    observed: Any = None,
    **kwargs: Any,
) -> Any:
    """The actions that a person takes in `states`, with one log-likelihood term per choice.

    Parameters
    ----------
    reward
        Any expression of shape ``(S,)`` or ``(S, A)``. With `subject`, one such per subject.
    states : (n,)
        State labels.
    user
        The response model. Its numbers may be random variables, one in all or one per subject.
    subject : (n,), optional
        Whose choice each is, as a label of the first axis of `reward` or a position in it.
    observed : (n,), optional
        Action labels. The variable itself, and so its draws, hold action positions.
    **kwargs
        Passed to PyMC, such as ``dims``.

    Notes
    -----
    `states`, `subject` and `observed` may be ``pm.Data`` that hold positions. As Series, they are
    paired by their index. A variable with ``dims`` is matched by the model's coords.
    """
    index, states, observed, subject = _columns(states, observed, subject)
    where = labels_now(states, mdp.state_labels)
    if observed is None:
        record = Record.unanswered(mdp, map(ActionQuery, where))
    else:
        record = Record.of_actions(mdp, where, labels_now(observed, mdp.action_labels))
        if not is_symbolic(observed):
            observed = record.given
        elif observed.dtype.startswith("float"):  # PyMC would drop the fractions.
            observed = _positions("observed", observed, mdp.n_actions)
    queries, asked = record.queries, record.asked
    if is_symbolic(states):  # They may change, so be ready for any.
        queries = tuple(ActionQuery.everywhere(mdp))
        numbers = np.where(mdp.is_terminal, -1, np.cumsum(~mdp.is_terminal) - 1)
        asked = pt.as_tensor(numbers)[_positions("states", states, mdp.n_states)]
        asked = require(asked, asked >= 0, "states holds a terminal state, where nothing is chosen")
    return _tabulate(
        name, mdp, reward, queries, asked, user, subject, index, observed=observed, **kwargs
    )


def Answers(
    name: str,
    mdp: MDP,
    reward: Any,
    queries: Iterable[Query],
    user: Boltzmann | None = None,
    *,
    subject: Any = None,
    observed: Iterable[Any] | None = None,
    **kwargs: Any,
) -> Any:
    """A person's answers to `queries` of any mix of kinds. Otherwise as `Choices`."""
    if is_symbolic(queries) or is_symbolic(observed):
        raise TypeError("Answers takes its queries and answers as lists; for pm.Data, use Choices")
    index, queries, observed, subject = _columns(queries, observed, subject)
    queries = list(queries)
    if observed is None:
        record = Record.unanswered(mdp, queries)
    else:
        if len(observed := list(observed)) != len(queries):
            raise ValueError(f"got {len(queries)} queries but {len(observed)} answers")
        record = Record.of(mdp, zip(queries, observed, strict=True))
        kwargs["observed"] = record.given
    return _tabulate(
        name, mdp, reward, record.queries, record.asked, user, subject, index, **kwargs
    )


def _columns(*given: Any) -> tuple[Any, ...]:
    """The first index among some columns, and the columns in its order."""
    columns = [pd.Series(one) if isinstance(one, Mapping) else one for one in given]
    columns = [list(one) if isinstance(one, Iterator) else one for one in columns]
    first = next((one for one in columns if isinstance(one, pd.Series | xr.DataArray)), None)
    index = getattr(first.to_series() if isinstance(first, xr.DataArray) else first, "index", None)
    return index, *(paired(first, column) for column in columns)


def _positions(name: str, values: Any, count: int) -> Any:
    """Positions that may be changed later, and so are checked whenever they are used."""
    valid = (values >= 0) & (values < count) & pt.eq(values, pt.floor(values))
    message = f"an entry of {name} is out of range or not whole: pm.Data holds positions, from 0"
    return require(values, valid, message, IndexError).astype("int64")


def _tabulate(
    name: str,
    mdp: MDP,
    reward: Any,
    queries: Sequence[Query],
    asked: Any,
    user: Boltzmann | None,
    subject: Any,
    index: Any,
    **kwargs: Any,
) -> Any:
    if not queries:
        raise ValueError("there are no choices to model")
    people = Subjects(
        mdp, reward, Boltzmann() if user is None else user, batched=subject is not None
    )
    width = max(len(query.answers(mdp)) for query in queries)
    tables, order = [], list[int]()
    for positions, run in batches(queries, mdp, lambda total: total):
        table = type(run[0]).log_likelihood(run, people)
        if missing := width - len(run[0].answers(mdp)):
            table = pt.concatenate(
                [table, np.full((len(run), missing, people.count), -np.inf)], axis=1
            )
        tables.append(table.transpose(0, 2, 1).reshape((-1, width)))
        order.extend(positions)
    rows = asked if is_symbolic(asked) else np.argsort(order)[asked]
    if subject is not None:
        who = people.positions(subject)
        if len(who) != (count := known_shape(rows)[0]):
            raise ValueError(f"got {count} choices but {len(who)} entries in subject")
        if is_symbolic(subject):
            who = _positions("subject", subject, people.count)
        if is_symbolic(rows) or is_symbolic(who):
            same = pt.eq(rows.shape[0], who.shape[0])
            who = require(pt.as_tensor(who), same, "states and subject must have the same length")
        rows = rows * people.count + who
    if all(kwargs.get(option) is None for option in ("dims", "shape", "size")):
        kwargs["shape"] = (rows.shape[0],)  # Predictions follow the states, whatever was observed.
    survey = Survey(mdp, tuple(queries[k] for k in order), people.user, people.count, rows, index)
    return survey.variable(name, pt.concatenate(tables), **kwargs)
