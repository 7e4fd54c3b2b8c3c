"""PPO on Stable-Baselines3, with or without memory, curiosity, a curriculum or self-play.

`algorithms.py`, `curriculum.py`, `accel.py`, `self_play.py` and `optimiser.py` hold the plugins.
Each trains through `learner.py`, which runs the Stable-Baselines3 model that `model.py` builds.
"""
