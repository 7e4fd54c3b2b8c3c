"""Plays episodes.

`rollout` scores fixed policies in the compiled loop of `episode_loop`. `strategy_loop` steps from
Python, for agents that learn between episodes and for films.
"""
