"""Every algorithm on every id: it trains, or is refused with the reason in the manual."""

import numpy as np
import pytest
import support
from helpers import ALL_IDS
from tiny_runs import ALGORITHMS

import evergym
from evergym.runs.configure import configure
from evergym.runs.trainer import Trainer

# Sizes alone: the rest of each preset stands.
SMALL = {
    **{"max_episode_steps": 4, "population": 4, "parents": 2, "score_episodes": 1},
    **{"num_envs": 2, "n_steps": 4, "batch_size": 8, "scored_together": 2, "horizon": 2},
    **{"simulators": 5, "fit_generations": 1, "generations": 1, "samples": 2},
}


def shrunk(config):
    names = {*config.settings, "max_episode_steps"}
    sizes = {name: size for name, size in SMALL.items() if name in names}
    if config.settings.get("optimiser", "es") == "ppo":
        del sizes["population"]
        sizes["optimiser_settings"] = {n: SMALL[n] for n in ("num_envs", "n_steps", "batch_size")}
    return configure(config.algorithm, config.env, None, sizes)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_trains_wherever_the_manual_says_and_nowhere_else(algorithm, tmp_path):
    lines = support.PAGE.read_text("utf-8").splitlines()
    [row] = (line for line in lines if line.startswith(f"| {support.LINKS[algorithm]} |"))
    for env_id, cell in zip(ALL_IDS, row.strip("| ").split(" | ")[1:], strict=True):
        if cell.isdigit():
            with pytest.raises(evergym.EvergymError) as error:
                evergym.train(algorithm, env_id, tmp_path / "run")
            reason = support.general(str(error.value), algorithm, env_id)
            assert f"{cell}. {reason}.".lower() in map(str.lower, lines)
            assert not (tmp_path / "run").exists()
            continue
        assert (cell == "preset") == (algorithm in support.preset_tables(env_id))
        trainer = Trainer(shrunk(configure(algorithm, env_id, None, {})), 1)
        trainer.iterate(), trainer.iterate()
        assert trainer.steps > 0, env_id
        assert all(np.isfinite(a.policy.weights).all() for a in trainer.algorithm.agents().values())
