"""POET (Wang et al. 2019): tasks and the agents that solve them evolve together.

Start with `algorithm.py`, which holds the paper's main loop.
"""
