"""What the answers left as uncertain as it was.

Adding a shaping term, Φ(s) − γ·E Φ(s'), to a reward changes no choice, and without terminal states
a constant is one such term. A term matters here only if the prior leaves room for it, and is
reported only if the posterior still does.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import xlogy

from askwise.assessment.checks.verdict import Verdict
from askwise.inference.arrays import Floats
from askwise.models.beliefs.belief import Belief
from askwise.models.worlds.mdp import MDP

#: Samples (n,) of one quantity, and their weights.
type Sample = tuple[Floats, Floats]

_STILL_OPEN = 0.7  # The share of the prior's standard deviation.
_UNMOVED = 0.9
_MOST_AXES = 256
_TINY = 1e-6


def learning(quantities: Mapping[str, tuple[Sample, Sample]], nats: float | None) -> Verdict:
    """Name the quantities whose posterior is much like their prior.

    `nats` is the divergence of the whole posterior from the prior, if known and of interest.
    """
    ratios, unmoved = {}, []
    for name, (prior, posterior) in quantities.items():
        (before, spread), (after, left) = _moments(*prior), _moments(*posterior)
        if spread > _TINY * abs(before):
            ratios[name] = left / spread
            if ratios[name] > _UNMOVED and abs(after - before) < spread / 2:
                unmoved.append(name)
    tests = {"unmoved": nats is not None and nats < 0.05, "unidentified": unmoved}
    return Verdict.of("learning", tests, nats=nats, unidentified=unmoved, spread_left=ratios)


def reweighting(prior: Belief, posterior: Belief) -> Verdict:
    """`learning` for a belief: how far it moved, and the weight of each feature if it has any."""
    nats, quantities, rewards = None, {}, prior.hypotheses.rewards
    if np.count_nonzero(prior.weights) > 1:
        after, before = posterior.weights, posterior.log_prior
        nats = max(float(xlogy(after, after).sum() - after[after > 0] @ before[after > 0]), 0.0)
    if rewards.weights is not None and rewards.features is not None:
        before, after = prior.probabilities.to_numpy(), posterior.probabilities.to_numpy()
        for feature, column in zip(rewards.features, rewards.weights.T, strict=True):
            quantities[f"the weight of {feature!r}"] = (column, before), (column, after)
    return learning(quantities, nats)


def invariances(prior: Belief, posterior: Belief, rng: np.random.Generator) -> list[Verdict]:
    """Warn of a constant shift, or of shaping, that both beliefs leave open."""
    before, after = _spread(prior), _spread(posterior)
    if not before.any():
        return []
    verdicts = []
    for check, probes in _probes(prior.mdp, before, rng).items():
        left = float(np.linalg.norm(probes.T @ after) / np.linalg.norm(probes.T @ before))
        if left > _STILL_OPEN:
            verdicts.append(Verdict(check, (check,), {"spread_left": min(left, 1)}))
    return verdicts


def scale(prior: Belief, posterior: Belief) -> list[Verdict]:
    """Warn if the answers fix only the product of the reward's scale and the rationality."""
    prior_size, prior_noise, prior_weights = _logs(prior)
    size, noise, weights = _logs(posterior)
    if not len(weights) or not len(prior_weights):
        return []
    size_sd, prior_size_sd = _moments(size, weights)[1], _moments(prior_size, prior_weights)[1]
    if weights[np.isinf(noise)].sum() > 0.5:
        if size_sd <= max(_STILL_OPEN * prior_size_sd, 0.1):
            return []
        left = size_sd / max(prior_size_sd, _TINY)
        return [Verdict("scale", ("any scale",), {"spread_left": left})]

    known, prior_known = np.isfinite(noise), np.isfinite(prior_noise)
    noise_sd = _moments(noise[known], weights[known])[1]
    prior_noise_sd = _moments(prior_noise[prior_known], prior_weights[prior_known])[1]
    product_sd = _moments((size + noise)[known], weights[known])[1]
    if noise_sd <= max(prior_noise_sd / 4, _TINY) or product_sd > 0.7 * min(noise_sd, size_sd):
        return []
    factors = {"rationality_factor": np.exp(noise_sd), "product_factor": np.exp(product_sd)}
    left = noise_sd / max(prior_noise_sd, _TINY)
    return [Verdict("scale", ("product",), {"spread_left": left, **factors})]


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def _logs(belief: Belief) -> tuple[Floats, Floats, Floats]:
    """The log of each case's scale and rationality, and its weight.

    The scale is what a random action loses, which neither shifts nor shaping affect.
    """
    hypotheses, mdp = belief.hypotheses, belief.mdp
    plans, allowed = hypotheses.plans, mdp.allowed
    lost = allowed.sum(axis=1) @ plans.values - plans.q.sum(axis=(0, 1), where=allowed[..., None])
    lost = np.where(lost > 4 * allowed.sum() * plans.error, lost, 0)
    sizes = np.tile(lost, hypotheses.shape[0])
    kept = (sizes > 0) & (hypotheses.rationality > 0) & (belief.weights > 0)
    return np.log(sizes[kept]), np.log(hypotheses.rationality[kept]), belief.weights[kept]


def _spread(belief: Belief) -> Floats:
    """A matrix M, with a row per entry of the reward that can be earned: M Mᵀ is the covariance."""
    rewards, mdp = belief.hypotheses.rewards, belief.mdp
    shares = belief.probabilities.to_numpy()
    basis = rewards.basis[_earned(mdp, rewards.basis.shape[1] > 1)]
    if rewards.weights is None:
        # Measured from the likeliest, so that identical hypotheses differ by exactly nothing.
        basis -= basis[:, [shares.argmax()]]
        return (basis - (basis @ shares)[:, None]) * np.sqrt(shares)
    weights = rewards.weights - rewards.weights[shares.argmax()]
    return basis @ np.linalg.qr((weights - shares @ weights) * np.sqrt(shares)[:, None], "r").T


def _earned(mdp: MDP, by_action: bool) -> np.ndarray:
    return mdp.allowed if by_action else ~mdp.is_terminal[:, None]


def _probes(mdp: MDP, spread: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    """Columns that read off a reward's constant, and its shaping, where the prior has them."""
    by_action = len(spread) == mdp.allowed.sum()
    constant = np.full((len(spread), 1), len(spread) ** -0.5)
    endless = not (mdp.transitions @ mdp.is_terminal.astype(float)).any() or not mdp.discount
    sketch = spread
    if spread.shape[1] > _MOST_AXES:
        sketch = spread @ rng.normal(size=(spread.shape[1], _MOST_AXES))
    axes, sizes, _ = np.linalg.svd(sketch, full_matrices=False)
    axes = axes[:, sizes > _TINY * sizes[0]]

    if axes.shape[1] >= _MOST_AXES:  # The prior has room for almost anything, so try a few.
        probes = {"shift": constant} if endless else {}
        if by_action:
            potentials = rng.normal(size=(mdp.n_states, 16)) * ~mdp.is_terminal[:, None]
            shaping = potentials.repeat(mdp.n_actions, axis=0)
            shaping -= mdp.discount * (mdp.transitions @ potentials)
            probes["shaping"] = shaping[mdp.allowed.ravel()]
        return probes

    # With the prior whitened, what the answers cannot see is independent of what they can.
    rotation, sizes, _ = np.linalg.svd(axes.T @ spread, full_matrices=False)
    axes, probes = axes @ rotation, {}
    unseen = _null_space(_advantages(mdp, axes, by_action))
    unseen = np.linalg.qr(unseen / sizes[:, None])[0]
    if endless and np.linalg.norm(constant - axes @ (axes.T @ constant)) < _TINY:
        level = axes.T @ constant / sizes[:, None]
        probes["shift"] = axes @ (level / sizes[:, None])
        unseen = unseen @ _null_space((level / np.linalg.norm(level)).T @ unseen)
    if unseen.size:
        probes["shaping"] = axes @ (unseen / sizes[:, None])
    return probes


def _advantages(mdp: MDP, rewards: Floats, by_action: bool) -> Floats:
    """What each action gains over one fixed policy: linear in the rewards, and 0 for shaping."""
    table = np.zeros((*(earned := _earned(mdp, by_action)).shape, rewards.shape[1]))
    table[earned] = rewards
    table = np.broadcast_to(table, (*mdp.allowed.shape, rewards.shape[1]))
    fixed = mdp.replace(allowed=mdp.allowed & (mdp.allowed.cumsum(axis=1) == 1))
    columns = table.reshape(-1, rewards.shape[1])
    values = fixed.planner.solve(lambda some: columns[:, some], columns.shape[1]).values
    ahead = mdp.discount * (mdp.transitions @ values).reshape(table.shape)
    return (table + ahead - values[:, None])[mdp.allowed]


def _null_space(matrix: Floats) -> Floats:
    _, sizes, rows = np.linalg.svd(np.linalg.qr(matrix, "r"))
    return rows[(sizes > _TINY).sum() :].T
