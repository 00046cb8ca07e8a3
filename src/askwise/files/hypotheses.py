"""What the person in a problem file might want."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from askwise.files.continuous import ContinuousWeights
from askwise.files.rewards import Features, is_long, listed_prior, read_features, read_rewards
from askwise.files.schema import ProblemFile
from askwise.files.tables import Table
from askwise.files.text import blaming, letters
from askwise.files.world import World
from askwise.inference.arrays import Floats, frozen
from askwise.models.domains.weights import combine_weights
from askwise.models.inputs import checks, limits
from askwise.models.inputs.arranging import vector
from askwise.models.inputs.labels import Labels
from askwise.models.worlds.arrivals import ACTING
from askwise.models.worlds.rewards import RewardSet, check_belief_size


def build_rewards(
    settings: ProblemFile, world: World, path: Path
) -> tuple[RewardSet | ContinuousWeights, Floats | None]:
    """Build the hypotheses of the problem file at `path` and their prior, without planning."""
    if settings.rewards is None:
        return _from_features(settings, world, path)
    entries, own_prior = read_rewards(settings.rewards, world.mdp, path)
    world.check_actions(settings, entries)
    if settings.prior is None:  # A prior must name every hypothesis, which finds any slip.
        entries.check_names(())
    with blaming(path):
        check_belief_size(world.mdp, len(entries.names))
    table = np.moveaxis(entries.dense(world.mdp, settings.paid), 0, -1)
    prior = _prior(own_prior if settings.prior is None else settings.prior, entries.names, path)
    arrivals = entries.arrivals(world.mdp, settings.paid)
    return RewardSet(entries.names, frozen(table.copy()), arrivals=arrivals), prior


def _from_features(
    settings: ProblemFile, world: World, path: Path
) -> tuple[RewardSet | ContinuousWeights, Floats | None]:
    mdp = world.mdp
    given = {"step": (np.ones((mdp.n_states, 1)), ACTING), **world.features}
    entries = None
    listed: Features = {}
    if settings.features:
        entries, listed = read_features(settings.features, mdp, path, settings.paid)
    world.check_actions(settings, entries)
    known = Labels("feature", len(given | listed), given | listed)
    named, own_prior = _named_weights(settings, known, listed, path)
    with blaming(path):
        with blaming("weights"):
            own = _by_feature(settings.weights, known)
        if both := set(own) & set(named):
            raise ValueError(
                f"feature {min(both)!r} has a weight under both hypotheses and weights"
            )
        used = Labels("feature", len(named.columns) + len(own), [*named, *own])
        if not len(used):
            raise ValueError("the hypotheses give no weight to any feature")
        limits.check_size(
            "the features", states=mdp.n_states, actions=mdp.n_actions, features=len(used)
        )
        options = {name: x if isinstance(x, list) else [x] for name, x in own.items()}
        each = math.prod(map(len, options.values()))
        check_belief_size(mdp, settings.draws if settings.continuous else len(named) * each)

    if entries is not None:
        entries.check_names(used.names)
    features = [listed[name]() if name in listed else given[name] for name in used]
    columns, arrivals = zip(*features, strict=True)
    basis = frozen(np.stack(np.broadcast_arrays(*columns), axis=-1))
    if settings.continuous and not isinstance(settings.rationality, list):
        return ContinuousWeights(basis, own, settings.rationality, settings.draws, arrivals), None
    with blaming(path):
        weights = combine_weights(options, named)
        labels = Labels("hypothesis", len(weights), weights.index.tolist())
    rewards = RewardSet(labels, basis, frozen(np.ascontiguousarray(weights)), used, arrivals)
    if settings.hypotheses is None:
        return rewards, _prior(settings.prior, labels, path)
    source = own_prior if settings.prior is None else settings.prior
    prior = _prior(source, Labels("hypothesis", len(named), named.index), path)
    return rewards, None if prior is None else np.repeat(prior / each, each)


def _prior(source: Any, hypotheses: Labels, path: Path) -> Floats | None:
    """The probability of each hypothesis, from a file's name or a TOML table."""
    if source is None:
        return None
    where = f"{path}: prior"
    if isinstance(source, str):
        table = Table.read(path.parent / source, ("hypothesis", "prior"), topic="prior")
        table.check_unique(hypothesis=table.positions("hypothesis", hypotheses))
        source = dict(zip(table.texts("hypothesis"), table.numbers("prior"), strict=True))
        where = table.source
    with blaming(where):
        return checks.weights("the prior", vector("the prior", source, hypotheses))


def _spelling(name: str, known: Labels) -> str:
    """Features are often column names, in which case and spacing make no difference."""
    if name in known:
        return name
    alike = [other for other in known if letters(name) == letters(other) != ""]
    return alike[0] if len(alike) == 1 else name


def _feature(name: str, known: Labels) -> str:
    return str(known[known.position(_spelling(name, known))])


def _by_feature(weights: Mapping[str, Any], known: Labels) -> dict[str, Any]:
    names = Labels("feature", len(weights), [_feature(name, known) for name in weights])
    return dict(zip(names, weights.values(), strict=True))


def _named_weights(
    settings: ProblemFile, known: Labels, listed: Features, path: Path
) -> tuple[pd.DataFrame, dict[str, float] | None]:
    """The weights, by named hypothesis and feature, and any prior that is listed beside them."""
    if (source := settings.hypotheses) is None:
        return pd.DataFrame(index=[""]), None
    if isinstance(source, dict):
        with blaming(f"{path}: hypotheses"):
            rows = [_by_feature(row, known) for row in source.values()]
        return pd.DataFrame(rows, list(source), dtype=float).fillna(0.0), None

    optional = ("feature", "weight", "prior")
    table = Table.read(
        path.parent / source, ["hypothesis"], optional, others=True, topic="hypotheses"
    )
    names = table.labels("hypothesis")
    if not is_long(table, "feature", "weight"):
        return _from_wide(table, names, known, listed), listed_prior(table)
    table.check_header("prior")
    weights = _from_long(table, names, known)
    if settings.prior is None:
        remedy = "give both a weight for one feature, where a 0 will do"
        table.check_typos("hypothesis", table.column("feature").codes, (), remedy)
    return weights, listed_prior(table)


def _from_wide(table: Table, names: Labels, known: Labels, listed: Features) -> pd.DataFrame:
    def holds_weights(name: str) -> bool:
        """To pass over a column of ``2 km`` or ``high`` as notes would make the weight 0."""
        feature = _spelling(name, known)
        if table.has_numbers(name) or feature not in known or not table.uses(name):
            return table.has_numbers(name)
        try:
            if feature in listed:
                listed[feature]()
        except ValueError:  # Both tables have a column of notes by this name.
            return bool(re.search(r"\d", "".join(table.columns[name].texts)))
        return True

    table.check_unique(hypothesis=table.column("hypothesis").codes)
    if names[-1].casefold().rstrip(":") in ("total", "totals", "sum"):
        raise table.error(
            -1, "this looks like a row of totals; remove it, or rename the hypothesis"
        )
    columns = [x for x in table.columns if x not in ("hypothesis", "prior") and holds_weights(x)]
    if not columns:
        raise ValueError(f"{table.source}: it has no column of numbers")
    with blaming(f"{table.source}, header"):
        features = Labels("feature", len(columns), [_feature(name, known) for name in columns])
    weights = np.column_stack([table.numbers(name) for name in columns])
    return pd.DataFrame(weights, list(names), list(features))


def _from_long(table: Table, names: Labels, known: Labels) -> pd.DataFrame:
    rows = table.column("hypothesis").codes
    features = table.look_up("feature", lambda text: known.position(_spelling(text, known)))
    places, used = pd.factorize(features)
    table.check_unique(hypothesis=rows, feature=places)
    table.check_spelling("hypothesis", places)
    limits.check_size("the weights", hypotheses=len(names), features=len(used))
    weights = np.zeros((len(names), len(used)))
    weights[rows, places] = table.numbers("weight")
    return pd.DataFrame(weights, list(names), [known[feature] for feature in used])
