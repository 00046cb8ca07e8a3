"""The examples that ``askwise init`` writes, by kind and then by file name."""

_COMMUTE = """\
# A problem for askwise. Paths are relative to this file.
version = 1
title = "Getting to work"
description = "You are on your way to work. The bus is quick, unless it gets stuck."

# The world
transitions = "transitions.csv"  # state, action, next_state, probability
restrict_actions = true          # An action with no row in a state cannot be taken there.
start = "home"
terminal = ["work"]              # Nothing is earned or asked after these states.
discount = 0.95

# What the person might want
rewards = "rewards.csv"  # hypothesis, state, reward, and optionally action. The rest are 0.
paid = "entering"        # Rewards come on arriving in a state. "acting" pays for acting in it.
prior = { hurried = 2, outdoorsy = 1, coffee-lover = 1 }  # Leave it out for equal weights.

# How they answer
rationality = 2  # 0 answers at random, and inf never errs. A list, [1, 2, 5], leaves it open.
lapse = 0.02     # The chance of a random answer.

# What may be asked. Keys above this point must stay above the first [section].
[questions.action]
cost = 0  # The price of one question, in units of reward.

# [questions.rating]
# levels = { bad = -1, neutral = 0, good = 1 }
# cost = 0.1

# What the person reads
[wording]
action = "You are {state}. What would you do?"

[wording.states]
home = "at home"
stop = "at the bus stop"
jam = "in a traffic jam"
park = "in the park"
cafe = "at the café"
work = "at work"

[wording.actions]
bus = "go by bus"
coffee = "stop for coffee"
"""

_TRANSITIONS = """\
state,action,next_state,probability
home,bus,stop,1
home,walk,park,1
home,coffee,cafe,1
stop,bus,work,0.8
stop,bus,jam,0.2
stop,walk,park,1
jam,bus,work,0.5
jam,bus,jam,0.5
jam,walk,park,1
park,walk,work,1
park,coffee,cafe,1
cafe,bus,stop,1
cafe,walk,work,1
"""

_REWARDS = """\
hypothesis,state,reward
hurried,work,10
hurried,jam,-1
hurried,park,-3
hurried,cafe,-3
outdoorsy,work,10
outdoorsy,stop,-1
outdoorsy,jam,-4
outdoorsy,park,2
outdoorsy,cafe,-2
coffee-lover,work,10
coffee-lover,stop,-3
coffee-lover,jam,-2
coffee-lover,park,-1
coffee-lover,cafe,2
"""

# Someone who walks for six days, and then takes to the bus.
_DAYS = [["home,walk", "park,walk"]] * 6 + [["home,bus", "stop,bus"]] * 4
_CHOICES = "episode,state,action\n" + "".join(
    f"{day},{step}\n" for day, steps in enumerate(_DAYS, 1) for step in steps
)

_GARDEN = '''\
# A problem for askwise, on a map.
version = 1
title = "The garden"
description = "Cross the garden to the gate or the shed. You may mind the mud, or the flowers."

# One character to a cell: # is a wall, S the start, . plain ground, and any other a terrain.
map = """
G . f f . . H
. # f f . # .
. . . . m m .
. # . S m . .
. . . . . . .
"""
legend = { G = "gate", H = "shed", f = "flowers", m = "mud" }
terminal = ["gate", "shed"]
slip = 0.1  # The chance of moving sideways instead.
discount = 0.95

rationality = 3
lapse = 0.02

# Each terrain is a feature, paid on entering it. The feature "step" is paid for every move.
'''

_FINITE = """\
# A list gives one hypothesis for each value, in combination with all the others.
[weights]
step = -0.5
mud = [0, -4]
flowers = [0, -4]

# Hypotheses with names. A feature that one leaves out has the weight 0.
[hypotheses]
"going out" = { gate = 10 }
gardening = { shed = 10 }
"""

_CONTINUOUS = """\
# A weight is a number, or has a normal, uniform, laplace or lognormal distribution.
[weights]
step = -0.5
gate = { distribution = "uniform", low = 0, high = 10 }
shed = 5
mud = { distribution = "normal", mean = 0, sd = 3, high = 0 }
flowers = { distribution = "normal", mean = -2, sd = 1 }
"""

_GYMNASIUM = """\
# A problem for askwise, in a Gymnasium environment. It needs askwise's [gymnasium] extra.
version = 1
title = "Frozen lake"
description = "Cross the ice from state 0 to state 15. The states run in rows of four."

gymnasium = "FrozenLake-v1"  # Any environment that has a table of transitions.
gymnasium_options = { map_name = "4x4", is_slippery = true }
discount = 0.99
paid = "entering"
rationality = 30

# States and actions are the environment's numbers.
[features]
hole = { 5 = 1, 7 = 1, 11 = 1, 12 = 1 }

# The feature "gymnasium" is the environment's own reward, and "step" is paid for every move.
[weights]
gymnasium = 1
hole = [0, -1]
step = [0, -0.03, -0.1]

[wording.actions]
0 = "left"
1 = "down"
2 = "right"
3 = "up"
"""

TEMPLATES = {
    "tables": {
        "problem.toml": _COMMUTE,
        "transitions.csv": _TRANSITIONS,
        "rewards.csv": _REWARDS,
        "choices.csv": _CHOICES,
    },
    "map": {"problem.toml": _GARDEN + _FINITE},
    "continuous": {"problem.toml": _GARDEN + _CONTINUOUS},
    "gymnasium": {"problem.toml": _GYMNASIUM},
}
