"""Turns the outcomes of games into ratings and win matrices."""

import numpy as np
from openskill.models import ThurstoneMostellerFull


def rate_agents(num_agents: int, pairs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Estimate each agent's skill, game after game, by the model that TrueSkill has.

    Args:
        num_agents: The number of agents.
        pairs: The agents that played, by [game, player].
        outcomes: For each game, 1 if the first player won, -1 if it lost, and 0 for a draw.

    Returns:
        A row for each agent: the mean of its skill, and the standard deviation.
    """
    model = ThurstoneMostellerFull(tau=0)  # an agent's skill is the same in all of its games
    skills = [model.rating() for _ in range(num_agents)]
    for (first, second), outcome in zip(pairs.tolist(), outcomes.tolist(), strict=True):
        teams = [[skills[first]], [skills[second]]]
        # The lower rank wins.
        [skills[first]], [skills[second]] = model.rate(teams, ranks=[-outcome, 0])
    return np.array([(skill.mu, skill.sigma) for skill in skills])


def win_matrix(num_agents: int, pairs: np.ndarray, wins: np.ndarray, per_pair: int) -> np.ndarray:
    """Return the share that each row's agent won against each column's.

    Args:
        num_agents: The number of agents.
        pairs: The agents that played, by [game, player].
        wins: The games or the bouts that were won, by [game, player].
        per_pair: The games or the bouts that each pair of agents played in all.
    """
    totals = np.zeros((num_agents, num_agents))
    opponents = pairs[:, ::-1]
    np.add.at(totals, (pairs, opponents), wins)
    return totals / per_pair
