"""Intrinsic rewards, and the callback that adds them to PPO.

Only `settings` can be imported without torch. It imports a bonus's model when that is built, and
the models know their settings only as types.
"""
