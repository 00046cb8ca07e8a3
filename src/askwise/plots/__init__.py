"""Pictures of beliefs, questions and chains. Each takes and returns a matplotlib ``ax``."""

from askwise.plots.by_state import evoi, policy, reward
from askwise.plots.over_time import belief_history, hidden_states, loss_curves

__all__ = ["belief_history", "evoi", "hidden_states", "loss_curves", "policy", "reward"]
