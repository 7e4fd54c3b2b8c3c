"""One PPO agent on many tasks: ACCEL, and domain randomisation as its baseline."""
