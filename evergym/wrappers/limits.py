"""The largest counts of episodes and of steps that a user may ask for."""

MAX_EPISODES = 10**9
MAX_STEPS = 2**62  # steps are counted in 64-bit integers
