from .models.chains.hmm import HMM as HMM
from .models.distributions.hidden_markov import HiddenMarkov as HiddenMarkov
