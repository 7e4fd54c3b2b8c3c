"""Absurd sizes are refused before any work, and before any file is written."""

import json
import shlex

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
from helpers import HEXAPOD, LARGE, SINGLE

import evergym
from evergym.cli.main import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return evergym.train("es", SINGLE, out, steps=1, recurrent=True, hidden=2, report=False)


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("landscape RUN --size 1000000", "4096"),
        ("eval RUN --episodes 1000000000", "1000000"),
        ("state-graph RUN --episodes 1000000", "10000"),
        ("train ppo BipedalWalker-v0 --num-envs 1e9", "65536"),
        ("train recurrent-ppo BipedalWalker-v0 --lstm-hidden-size 1e9", "1000"),
        ("train cma-es BipedalWalker-v0 --hidden 1000 1000", "100,000"),
        ("train self-adaptive-es BipedalWalker-v0 --hidden 1000 1000", "20,000,000"),
        ("train es BipedalWalker-v0 --wrap 'trial(1000000000000)'", "1,000,000,000"),
        ("train poet BipedalWalker-v0 --optimiser-settings " + "[" * 99 + "]" * 99, "32 deep"),
        ("train ppo Minecraft2D-v0 --size 1e6", "128"),
    ],
    ids=range(10),
)
def test_commands_name_the_limit(run, tmp_path, monkeypatch, capsys, line, limit):
    monkeypatch.chdir(tmp_path)
    assert main([str(run.path) if word == "RUN" else word for word in shlex.split(line)]) == 2
    assert limit in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_too_many_lanes():
    with pytest.raises(evergym.EvergymError, match="65,536"):
        gym.make_vec(HEXAPOD, 10**9)
    with pytest.raises(evergym.EvergymError, match="lower num_envs or view"):
        gym.make_vec(LARGE, 20_000, observation="pixels", view=31)


@pytest.mark.parametrize(
    ("lie", "message"),
    [
        ({"hidden": [10**9]}, "the limit is 4,000,000"),
        ({"hidden": [1] * 10**5}, "at most 32 layers"),
        ({"hidden": [3]}, "24 weights"),
        ({"recurrent": 7}, "true or false"),
        ({"action_space": {"kind": "MultiBinary", "n": 10**10}}, "4,000,000 outputs"),
        ({"action_space": {"kind": "Discrete", "n": 2**32 + 1, "start": 0}}, "4,000,000 outputs"),
        ({"action_space": {"kind": "Discrete", "n": 10**30, "start": 0}}, "too large"),
        ({"normaliser": [[1]]}, "shape"),
        ({"weights": [np.nan] * 14}, "not finite"),
    ],
    ids=range(9),
)
def test_a_policy_file_that_lies(run, tmp_path, lie, message):
    tensors = safetensors.numpy.load_file(path := run.folder.policy("default"))
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["evergym"]) | lie
    safetensors.numpy.save_file(tensors, tmp_path / "p", {"evergym": json.dumps(header)})
    with pytest.raises(evergym.EvergymError, match=f"not a sound policy file: .*{message}"):
        evergym.load_policy(tmp_path / "p")
