"""Self-adaptive mutation (Schwefel): each individual evolves its own way of mutating."""
