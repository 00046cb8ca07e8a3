"""What the person in a problem file might want."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from askwise.files.continuous import ContinuousWeights
from askwise.files.rewards import feature_entries, is_long, number_columns, reward_entries
from askwise.files.schema import ProblemFile
from askwise.files.tables import Table
from askwise.files.text import blaming, letters
from askwise.files.world import World
from askwise.inference.arrays import Floats, frozen
from askwise.models import checks, limits
from askwise.models.labels import Labels
from askwise.models.rewards import RewardSet, check_belief_size


def build_rewards(settings: ProblemFile, world: World, path: Path) -> RewardSet | ContinuousWeights:
    """Build the hypotheses of the problem file at `path`, without planning for any."""
    mdp = world.mdp
    if settings.rewards is not None:
        entries = reward_entries(settings.rewards, mdp, path)
        with blaming(path):
            check_belief_size(mdp, len(entries.names))
        table = entries.dense(mdp, settings.paid)
        return RewardSet(entries.names, frozen(np.moveaxis(table, 0, -1).copy()))

    features = {"step": np.ones((mdp.n_states, 1)), **world.features}
    if settings.features is not None:
        entries = feature_entries(settings.features, mdp, path)
        features.update(zip(entries.names, entries.dense(mdp, settings.paid), strict=True))
    known = Labels("feature", len(features), features)
    named = _named_weights(settings.hypotheses, known, path)
    with blaming(path):
        with blaming("weights"):
            names = [_feature(name, known) for name in settings.weights]
            listed = Labels("feature", len(names), names)
        own: dict[str, Any] = dict(zip(listed, settings.weights.values(), strict=True))
        for name in sorted(set(own) & set(named))[:1]:
            raise ValueError(f"feature {name!r} has a weight under both hypotheses and weights")
        used = Labels("feature", len(named.columns) + len(own), [*named, *own])
        if not len(used):
            raise ValueError("the hypotheses give no weight to any feature")
        limits.check_size(
            "the features", states=mdp.n_states, actions=mdp.n_actions, features=len(used)
        )
        basis = frozen(np.stack(np.broadcast_arrays(*(features[name] for name in used)), axis=-1))
        if settings.continuous and not isinstance(settings.rationality, list):
            check_belief_size(mdp, settings.draws)
            return ContinuousWeights(basis, own, settings.rationality, settings.draws)
        options = {name: x if isinstance(x, list) else [x] for name, x in own.items()}
        check_belief_size(mdp, len(named) * math.prod(map(len, options.values())))
        labels, weights = _combinations(named, options)
    return RewardSet(labels, basis, frozen(weights), used)


def read_prior(source: Any, hypotheses: Labels, path: Path) -> Floats:
    """The probability of each hypothesis, from what the ``prior`` key gives."""
    where = str(path)
    if isinstance(source, str):
        table = Table.read(path.parent / source, ("hypothesis", "prior"), topic="prior")
        table.check_unique(hypothesis=table.positions("hypothesis", hypotheses))
        source = dict(zip(table.texts("hypothesis"), table.numbers("prior"), strict=True))
        where = table.source
    with blaming(where):
        return checks.weights("prior", hypotheses.align("prior", source))


def _feature(name: str, known: Labels) -> str:
    """Features are often column names, in which case and spacing make no difference."""
    if name in known:
        return name
    alike = [other for other in known if letters(name) == letters(other) != ""]
    return str(known[known.position(alike[0] if len(alike) == 1 else name)])


def _named_weights(source: Any, known: Labels, path: Path) -> pd.DataFrame:
    """A row for each hypothesis that has a name, and a column for each feature that one weighs."""
    if source is None:
        return pd.DataFrame(index=[""])
    if isinstance(source, dict):
        with blaming(f"{path}: hypotheses"):
            rows = [
                {_feature(name, known): x for name, x in row.items()} for row in source.values()
            ]
        return pd.DataFrame(rows, list(source), dtype=float).fillna(0.0)

    optional = ("feature", "weight", "prior")
    table = Table.read(
        path.parent / source, ["hypothesis"], optional, others=True, topic="hypotheses"
    )
    names = table.require_rows().labels("hypothesis")
    if is_long(table, "feature", "weight"):
        return _from_long(table, names, known)
    table.check_unique(hypothesis=table.column("hypothesis").codes)
    if names[-1].casefold().rstrip(":") in ("total", "totals", "sum"):
        raise table.error(
            -1, "this looks like a row of totals; remove it, or rename the hypothesis"
        )
    columns = number_columns(table, ("hypothesis", "prior"))
    with blaming(f"{table.source}, header"):
        features = Labels("feature", len(columns), [_feature(name, known) for name in columns])
    weights = np.column_stack([table.numbers(name) for name in columns])
    return pd.DataFrame(weights, list(names), list(features))


def _from_long(table: Table, names: Labels, known: Labels) -> pd.DataFrame:
    rows, columns = table.column("hypothesis").codes, table.column("feature")
    features = []
    for code, text in enumerate(columns.texts):
        try:
            features.append(_feature(text, known))
        except ValueError as error:
            raise table.error(columns.first_row(code), str(error)) from None
    places, used = pd.factorize(np.array(features, object)[columns.codes])
    table.check_unique(hypothesis=rows, feature=places)
    limits.check_size("the weights", hypotheses=len(names), features=len(used))
    weights = np.zeros((len(names), len(used)))
    weights[rows, places] = table.numbers("weight")
    return pd.DataFrame(weights, list(names), list(used))


def _combinations(named: pd.DataFrame, options: dict[str, list[float]]) -> tuple[Labels, Floats]:
    """One hypothesis for each named one and each way to pick a weight from every list."""
    picks = list(itertools.product(*options.values()))
    varied = [(place, name) for place, name in enumerate(options) if len(options[name]) > 1]
    endings = [[f"{name} {pick[place]:.12g}" for place, name in varied] for pick in picks]
    names = [
        ", ".join(filter(None, [name, *ending])) or "the only hypothesis"
        for name in named.index
        for ending in endings
    ]
    weights = np.hstack(
        [np.repeat(named.to_numpy(float), len(picks), axis=0), np.tile(picks, (len(named), 1))]
    )
    return Labels("hypothesis", len(names), names), weights
