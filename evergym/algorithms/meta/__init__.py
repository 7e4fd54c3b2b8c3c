"""Meta-learned adaptation (Al-Shedivat et al. 2018)."""
