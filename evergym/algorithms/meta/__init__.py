"""Continuous adaptation by meta-learning (Al-Shedivat et al. 2018).

`inner.py` adapts the meta-learned parameters θ to φ, from the last few episodes of a drift.
`learner.py` is the outer loop, which trains θ so that φ does well in the next episode.
"""
