import pickle

import gymnasium
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import askwise as aw


def lake(**options):
    return gymnasium.make("FrozenLake-v1", **options)


class Tiring(FrozenLakeEnv):
    toll = 0.1

    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - self.toll, *rest


class Effortless(Tiring):
    toll = 0


class Mirrored(FrozenLakeEnv):
    def step(self, action):
        return super().step(3 - action)


class Shaped(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, reward + state, *rest


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: wrappers.TransformAction(lake(), lambda a: 3 - a, None), "TransformAction"),
        (lambda: wrappers.RecordEpisodeStatistics(wrappers.ClipReward(lake(), 0, 0.5)), "Clip"),
        (lambda: wrappers.StickyAction(lake(), 0.2), "StickyAction"),
        (lambda: wrappers.FlattenObservation(lake()), "FlattenObservation"),
        (lambda: lake(max_episode_steps=5), "cut off after 5 steps"),
        (lambda: Shaped(lake()), "Shaped"),
        (Tiring, "pay -0.1 on average"),
        (Mirrored, "which P does not list"),
    ],
)
@pytest.mark.parametrize("read", [aw.MDP.from_gymnasium, aw.gymnasium_reward])
def test_an_environment_that_its_table_does_not_describe_is_refused(read, make, cause):
    with pytest.raises(ValueError, match=f"P does not describe.*{cause}"):
        read(make())


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.RecordEpisodeStatistics(lake(is_slippery=False, max_episode_steps=50)),
        lambda: gymnasium.Wrapper(lake(is_slippery=False)),
        lambda: Effortless(is_slippery=False),
    ],
)
def test_what_only_watches_makes_no_difference(make):
    solution = aw.solve(aw.MDP.from_gymnasium(make(), 0.9), aw.gymnasium_reward(make()))
    assert solution.values[0] == pytest.approx(0.9**5)


@pytest.mark.parametrize(
    ("domain", "name"),
    [
        (aw.domains.frozen_lake, "FrozenLake-v1"),
        (aw.domains.cliff_walking, "CliffWalking-v1"),
        (aw.domains.taxi, "Taxi-v4"),
    ],
)
def test_a_built_in_policy_drives_its_own_environment(domain, name):
    belief, env = domain(), gymnasium.make(name)
    mdp, policy = belief.mdp, pickle.loads(pickle.dumps(belief.policy()))
    here, ended = env.reset(seed=0)[0], False
    first = mdp.states[here], policy[here]
    while not ended:
        action = policy[here]
        assert action == policy.loc[mdp.states[here]] == mdp.actions[int(action)]
        after, _, ended, truncated, _ = env.step(action)
        assert after in mdp.outcomes(here, int(action))[0]
        assert not truncated
        here = after
    assert mdp.is_terminal[here]

    query = aw.ActionQuery(first[0])
    by_name = belief.observe(query, str(first[1]))
    assert belief.observe(query, first[1]).log_evidence == by_name.log_evidence
