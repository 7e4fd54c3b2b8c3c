"""Learn a discretised MDP from attempts, and solve it."""
