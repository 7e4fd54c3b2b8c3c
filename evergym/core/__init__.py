"""The contracts: task, simulator, policy, algorithm, and the rollout that joins them."""
