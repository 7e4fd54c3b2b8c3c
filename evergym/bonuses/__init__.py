"""Intrinsic rewards, and what joins them to PPO. Only `settings` can be imported without torch."""
