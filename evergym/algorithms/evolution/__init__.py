"""Evolution strategies: ES, CMA-ES and self-adaptive mutation."""
