"""PPO on Stable-Baselines3, with or without memory and curiosity."""
