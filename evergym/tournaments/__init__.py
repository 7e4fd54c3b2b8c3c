"""Games between saved agents, their ratings, and the evolution of a population of them."""
