"""A simulator in Gymnasium's, Stable-Baselines3's and PettingZoo's APIs, and the reverse."""
