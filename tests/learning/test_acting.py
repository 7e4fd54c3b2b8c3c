"""The compiled actor that strategies act with, against the torch one that they train."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import evergym
from evergym.learning.acting import CompiledActor
from evergym.learning.functional import forward, memory_size


@pytest.mark.parametrize("lstm", [None, 1])
def test_each_lane_acts_as_torch_does_with_its_weights_and_pauses(lstm):
    rng, space = np.random.default_rng(0), gym.spaces.Box(-1, 1, (3,))
    actor = evergym.Network(space, space, [7, 5], normalised=True, lstm=lstm, clipped=True)
    weights, observations = rng.normal(size=(2, actor.num_weights)), rng.normal(size=(2, 4, 3))
    memory = torch.zeros(2, 1, memory_size(actor), dtype=torch.float64)
    expected = forward(
        actor, torch.tensor(weights), torch.tensor((observations - 0.5) / 2), memory
    )[0]
    compiled = CompiledActor(actor, 2)
    for _ in range(2):
        compiled.begin_episode(weights, np.array([[0.5] * 3, [2] * 3]))
        for step in range(4):
            compiled.forward(observations[:, step] + 1, np.zeros(2, bool))
            outputs = compiled.forward(observations[:, step], np.ones(2, bool))
            assert outputs == pytest.approx(expected[:, step].numpy(), abs=1e-4)
    with pytest.raises(evergym.EvergymError, match="reset for 2 lanes, not 4"):
        compiled.forward(observations[0], np.ones(4, bool))
