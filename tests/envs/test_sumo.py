"""RoboSumo's rules from scripted states, its interfaces, its opponents and self-play."""

import copy
import itertools
import re

import gymnasium as gym
import mujoco
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence
from helpers import SUMO, WALKER, random_actions
from pettingzoo import test as zoo_tests
from scipy.spatial.transform import Rotation

import evergym
from evergym.core.game import PlayerView
from evergym.envs.sumo.arena import sumo_spec
from evergym.wrappers.opponents import Opponents

PLAYERS = "player_0", "player_1"
SIZES = {"ant": (120, 8), "bug": (164, 12), "spider": (208, 16)}
UNEQUAL = "ant", "bug"


def parallel(**arguments):
    return pettingzoo.make("parallel", SUMO, **arguments)


def still(game):
    return {player: np.zeros(game.action_space(player).shape) for player in PLAYERS}


def placed(first, second, **arguments):
    """A bout with each torso at rest at an (x, y, height over the mat), and its legs level."""
    game = parallel(**arguments)
    game.reset(seed=0)
    batch = game.simulator.batch
    batch.qpos, batch.qvel = game.simulator.model.qpos0, 0
    for player, (x, y, z) in enumerate([first, second]):
        start = game.simulator.layouts[player].torso_address
        batch.qpos[0, start : start + 3] = x, y, z + 0.5
        if z < 0.3:  # on its back, or its legs would lift it
            batch.qpos[0, start + 3 : start + 7] = 0, 1, 0, 0
        game.simulator.previous_positions[0, player] = x, y
    return game


@pytest.mark.parametrize("creatures", [*itertools.product(SIZES, repeat=2)])
def test_every_pairing_starts_as_published(creatures):
    games = evergym.make_games(SUMO, 40, creatures=creatures)
    observations, _ = games.reset(seed=0)
    assert observations in games.observation_space
    for player, creature in zip(PLAYERS, creatures, strict=True):
        size, actions = SIZES[creature]
        rows = observations[player]
        assert (rows.shape[1], games.single_action_space[player].shape) == (size, (actions,))
        assert abs(np.hypot(rows[:, 0], rows[:, 1]) - 1.15).max() < 0.1 * 2**0.5
        assert abs(rows[:, :2] + rows[:, -13:-11]).max() < 0.2
        assert 0.08 < abs(rows[:, 2] - 0.75).max() < 0.1
        assert 0.09 < abs(rows[:, 7 : 7 + actions]).max() < 0.1
        assert rows[:, 7 + actions : 13 + 2 * actions].std() == pytest.approx(0.1, rel=0.1)
        assert len({*map(tuple, np.sign(rows[:, :2]))}) == 4


@pytest.mark.parametrize("integrator", ["implicitfast", "rk4"])
def test_a_push_matches_a_model_stepped_by_hand(integrator):
    task = {"mass_0": 7.0}
    game = placed((0.05, 0, 2.6), (0, 0.02, 2), creatures=UNEQUAL, integrator=integrator, task=task)
    spec = sumo_spec(UNEQUAL, integrator)
    for geom in spec.geoms:
        geom.density *= 7 / 2.368288215 if geom.name.startswith("player_0") else 1
    model = spec.compile()
    data = mujoco.MjData(model)
    batch = game.simulator.batch
    batch.qvel[0, 2] = -2.5
    felt = 0
    for action in random_actions(game.simulator.action_space, 8):
        mujoco.mj_setState(model, data, batch.state[0], mujoco.mjtState.mjSTATE_INTEGRATION)
        data.ctrl, before = np.hstack([*action.values()]), data.qpos.copy()
        mujoco.mj_step(model, data, 5)
        observations, rewards, *_, infos = game.step(action)
        qpos = [part - (np.arange(len(part)) == 2) / 2 for part in np.split(data.qpos, [15])]
        qvel = np.split(data.qvel, [14])
        forces = np.split(abs(data.cfrc_ext[1:].clip(-100, 100)), [13])
        for index, other, player in (0, 1, "player_0"), (1, 0, "player_1"):
            parts = (
                qpos[index],
                qvel[index],
                forces[index].ravel(),
                qpos[other][:7],
                forces[other][0],
            )
            assert observations[player] == pytest.approx(np.hstack(parts), abs=1e-3)
            start = before[15 * index :][:2]
            way = (qpos[other][:2] - start) / np.linalg.norm(qpos[other][:2] - start)
            terms = {
                "reward_outcome": 0,
                "reward_control": -0.1 * (action[player] ** 2).sum(),
                "reward_approach": 0.1 * max((qpos[index][:2] - start) @ way / 0.05, 0),
                "reward_push": -10 * np.exp(-np.linalg.norm(qpos[other][:2])),
            }
            assert {name: infos[player][name] for name in terms} == pytest.approx(terms, abs=1e-5)
            assert rewards[player] == pytest.approx(sum(terms.values()), abs=1e-4)
        felt = max(felt, observations["player_0"][-6:].max())
    assert felt > 1


IN, OPPOSITE, OFF, LOW = (1.2, 1.2, 2), (-1.2, -1.2, 2), (0, -2.11, 2), (-0.5, -0.5, 0.26)


@pytest.mark.parametrize(
    ("first", "second", "steps", "outcomes", "reason"),
    [
        (IN, OFF, 500, ["win", "loss"], "off the mat"),
        (OFF, IN, 500, ["loss", "win"], "off the mat"),
        (IN, LOW, 500, ["win", "loss"], "fell"),
        (OFF, (2.11, 0, 2), 500, ["draw", "draw"], "off the mat"),
        (IN, OPPOSITE, 1, ["draw", "draw"], "time"),
        (IN, OFF, 1, ["win", "loss"], "off the mat"),
        (IN, (0, -2.09, 2), 500, ["", ""], ""),
    ],
)
def test_outcomes(first, second, steps, outcomes, reason):
    game = placed(first, second, task={"shaping": 0, "bout_steps": steps})
    _, rewards, terminated, truncated, infos = game.step(still(game))
    prizes = {"win": 2000, "loss": -2000, "draw": -1000, "": 0}
    for player, outcome in zip(PLAYERS, outcomes, strict=True):
        assert (infos[player]["outcome"], infos[player]["reason"]) == (outcome, reason)
        assert (rewards[player], infos[player]["is_success"]) == (prizes[outcome], outcome == "win")
        assert (terminated[player], truncated[player]) == (reason not in ("", "time"), steps == 1)
    assert bool(game.agents) == (not reason)


def test_going_away_costs_only_on_request():
    terms = []
    for task in {}, {"approach": 3, "retreat": 5}:
        game = placed((1, 0, 2), (-1, 0, 2), task=task)
        game.simulator.batch.qvel[0, [0, 14]] = 2
        infos = game.step(still(game))[-1]
        terms.append([infos[player]["reward_approach"] for player in PLAYERS])
    assert terms == pytest.approx(np.array([[0, 0.2], [-10, 6]]), rel=0.01)


@pytest.mark.parametrize("creature", SIZES)
def test_the_egocentric_view_is_mujocos_own_geometry(creature):
    game = parallel(creatures=(creature, "ant"), view="egocentric")
    game.reset(seed=3)
    for action in random_actions(game.simulator.action_space, 9):
        observation = game.step(action)[0]["player_0"]
    data = game.simulator.compute_kinematics(0)
    names = game.simulator.observation_names[0]
    torso, other = (data.body(f"{player}/torso") for player in PLAYERS)
    # The heading is the turn about z that comes nearest to the torso's orientation.
    turns = Rotation.from_rotvec(np.linspace(-np.pi, np.pi, 20001)[:, None] * [0, 0, 1])
    orientation = Rotation.from_matrix(torso.xmat.reshape(3, 3))
    back = turns[(turns.inv() * orientation).magnitude().argmin()].inv()
    gap, side = back.apply(other.xpos - torso.xpos)[:2], abs(torso.xpos[:2]).argmax()
    hinge = data.joint("player_0/front_left_ankle")
    expected = {
        "z up_x up_y up_z": [torso.xpos[2] - 0.5, *orientation.inv().apply([0, 0, 1])],
        "velocity_x velocity_y velocity_z": back.apply(data.qvel[:3]),
        "spin_x spin_y spin_z": data.qvel[3:6],
        "centre_x centre_y": back.apply(-torso.xpos)[:2],
        "edge_x edge_y": back.apply(np.eye(3)[side] * np.sign(torso.xpos))[:2],
        "margin opponent_margin": [2.1 - abs(body.xpos[:2]).max() for body in (torso, other)],
        "opponent_x opponent_y opponent_z opponent_up_z": [
            *gap,
            other.xpos[2] - 0.5,
            other.xmat[8],
        ],
        "opponent_distance": [np.hypot(*gap)],
        "opponent_bearing_x opponent_bearing_y": gap / np.hypot(*gap),
        "front_left_ankle front_left_ankle_speed": [*hinge.qpos, *hinge.qvel],
    }
    for keys, values in expected.items():
        assert observation[[names.index(key) for key in keys.split()]] == pytest.approx(
            values, abs=2e-3
        )


def test_egocentric_contacts_sum_the_originals():
    games = [evergym.make_games(SUMO, 20, view=view) for view in ("original", "egocentric")]
    for game in games:
        game.reset(seed=0)
        for _ in range(9):
            observations = game.step({player: np.zeros((20, 8)) for player in PLAYERS})[0][
                "player_1"
            ]
        game.named = dict(zip(game.simulator.observation_names[1], observations.T, strict=True))
    forces = [
        values for name, values in games[0].named.items() if re.match("front_left.*_force", name)
    ]
    assert len(forces) == 9
    assert games[1].named["front_left_contact"] == pytest.approx(np.log1p(sum(forces)), abs=1e-5)
    assert games[1].named["front_left_contact"].max() > 1


@pytest.mark.parametrize("creature", SIZES)
def test_the_default_opponent_beats_random_actions_in_either_view(creature):
    outcomes = []
    for view in "original", "egocentric":
        envs = gym.make_vec(SUMO, 10, creatures=creature, view=view)
        first = envs.reset(seed=0)[1]["outcome"]
        for actions in random_actions(envs.action_space, 120):
            first = np.where(first == "", envs.step(actions)[-1]["outcome"], first)
        outcomes.append(first.tolist())
    assert outcomes[0] == outcomes[1]
    assert outcomes[0].count("loss") >= 8


def test_two_still_ants_draw_on_step_500():
    env, steps = gym.make(SUMO, task={"opponent": "still", "shaping": 0}), []
    env.reset(seed=0)
    while not (steps and any(steps[-1][1:])):
        steps.append(env.step(np.zeros(8))[1:4])
    assert steps == [(0, False, False)] * 499 + [(-1000, False, True)]


def test_the_papers_masses_and_a_lane_that_has_none():
    games = evergym.make_games(SUMO, 3, creatures=("ant", "spider"))
    plain = copy.deepcopy(games)
    games.reset(seed=0, options={"task": [{"masses": "paper"}, {"mass_1": 5}, {}]})
    masses = [games.simulator.batch.get_model(lane).body_subtreemass[[1, 14]] for lane in range(3)]
    expected = [[1.3 * 2.31, 3.9 * 2.31], [2.368, 5], [2.368, 2.829]]
    assert masses == pytest.approx(np.array(expected), abs=0.002)
    plain.reset(seed=0)
    twin = copy.deepcopy(games)
    for actions in random_actions(games.action_space, 15):
        observations = games.step(actions)[0]
        assert data_equivalence(twin.step(actions)[0], observations, exact=True)
        assert (plain.step(actions)[0]["player_0"][2] == observations["player_0"][2]).all()


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")  # such as "the spaces differ"
@pytest.mark.parametrize("creatures", [("ant", "ant"), UNEQUAL])
def test_pettingzoos_own(creatures):
    def aec():
        return pettingzoo.make("aec", SUMO, creatures=creatures)

    zoo_tests.parallel_api_test(parallel(creatures=creatures), 100)
    zoo_tests.api_test(aec(), 100)
    zoo_tests.parallel_seed_test(lambda: parallel(creatures=creatures), 50)
    zoo_tests.seed_test(aec, 50)
    zoo_tests.state_test(aec(), parallel(creatures=creatures))


def test_max_cycles_cuts_a_bout():
    game = parallel(max_cycles=2)
    game.reset(seed=0)
    assert [game.step(still(game))[3]["player_1"] for _ in range(2)] == [False, True]
    with pytest.raises(gym.error.ResetNeeded):
        game.step(still(game))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_of_games_is_its_single_games(mode):
    arguments = {"creatures": UNEQUAL, "task": {"bout_steps": 6}}
    games = evergym.make_games(SUMO, 3, autoreset_mode=mode, **arguments)
    game = parallel(**arguments)
    games.reset(seed=0)
    game.reset(seed=2)
    for actions in random_actions(games.action_space, 15):
        observations, rewards, *_ = games.step(actions)
        if game.agents:
            expected, expected_rewards, *_ = game.step(
                {player: actions[player][2] for player in PLAYERS}
            )
            assert rewards[2].tolist() == [*expected_rewards.values()]
            if mode == "SameStep" and not game.agents:
                expected, _ = game.reset()
        else:
            expected, _ = game.reset()
        assert all((observations[player][2] == expected[player]).all() for player in PLAYERS)


def saved_policy(path, creature, seed, **shape):
    observation_space, action_space = (gym.spaces.Box(-1, 1, (size,)) for size in SIZES[creature])
    network = evergym.Network(observation_space, action_space, [8], **shape)
    policy = evergym.Policy(
        network, np.random.default_rng(seed).normal(0, 0.05, network.num_weights)
    )
    policy.save(path)
    return policy


@pytest.mark.parametrize("player", [0, 1])
def test_an_opponent_plays_its_policy_with_its_own_memory(tmp_path, player):
    agent, other = PLAYERS[player], PLAYERS[1 - player]
    path = tmp_path / "opponent.safetensors"
    policy = saved_policy(path, UNEQUAL[1 - player], 0, lstm=0)
    env = gym.make(SUMO, creatures=UNEQUAL, player=player, task={"opponent": str(path)})
    game = parallel(creatures=UNEQUAL)
    for seed in range(2):
        env.reset(seed=seed)
        (observations, _), memory = game.reset(seed=seed), None
        for action in random_actions(env.action_space, 8):
            reply, memory = policy.predict(observations[other], memory)
            observations, rewards, *_, infos = game.step({agent: action, other: reply})
            observation, reward, *_, info = env.step(action)
            assert (observation.tolist(), reward) == (observations[agent].tolist(), rewards[agent])
            assert info == infos[agent] | {"opponent": str(path)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])  # read in place, and through a copy
def test_each_lanes_opponent_acts_as_its_policy_predicts(dtype):
    observation_space = gym.spaces.Box(-9, 9, (5,), dtype)
    action_space = gym.spaces.Box(-1, 1, (3,))
    rng = np.random.default_rng(0)
    opponents = Opponents(action_space, 4)
    view = PlayerView(observation_space, np.zeros((4, 5), dtype))
    policies = {}
    memories = {}
    for step in range(9):
        if step < 3:  # each later network needs more memory, while the earlier ones play on
            network = evergym.Network(
                observation_space, action_space, [6 + 20 * step], lstm=None if step == 1 else 0
            )
            policies[step] = evergym.Policy(network, rng.normal(size=network.num_weights))
            opponents.set_policy(step, policies[step], view)
        view.observations[...], orders = rng.normal(size=(4, 5)), rng.integers(2, size=4)
        actions = opponents.act(orders)
        for lane in filter(orders.item, policies):
            expected, memories[lane] = policies[lane].predict(
                view.observations[lane], memories.get(lane)
            )
            assert actions[lane].tolist() == expected.tolist()
        assert not actions[3].any()
    assert len(memories) == 3


def test_a_pool_and_a_sequence(tmp_path):
    names = [str(tmp_path / f"{n}.safetensors") for n in range(3)]
    for seed, name in enumerate(names):
        saved_policy(name, "ant", seed)
    task = {"opponent": ["still", str(tmp_path / "*.safetensors")]}
    assert {*gym.make_vec(SUMO, 40, task=task).reset(seed=0)[1]["opponent"]} == {"still", *names}
    env = gym.make(SUMO, task=task, wrap=evergym.drift(stage=evergym.Linear(0, 1, 4), every=2))
    met = [env.reset()[1]["opponent"] for _ in range(9)]
    assert met == [*np.repeat(["still", *names], 2), names[-1]]


def test_refusals(tmp_path):
    saved_policy(bug := tmp_path / "bug.safetensors", "bug", 0)
    game = parallel()
    game.reset(seed=0)
    actions = still(game)
    for call, cause in [
        (lambda: parallel(creatures=("ant", "spidre")), "did you mean 'spider'"),
        (lambda: parallel(creatures=["ant"] * 3), "at most 2"),
        (lambda: game.step({"player_0": actions["player_0"]}), "player_1 has no action"),
        (lambda: game.step(actions | {"player_2": 0}), "unknown player 'player_2'"),
        (lambda: game.step(actions | {"player_1": [0]}), "player_1: the action has shape"),
        (lambda: game.step([*actions.values()]), "a dict"),
        (lambda: gym.make(SUMO, task={"opponent": str(bug)}), "another body"),
        (lambda: gym.make(SUMO, task={"opponent": str(tmp_path)}), "a run with a policy"),
        (lambda: evergym.make_games(WALKER), "not a game"),
        (lambda: evergym.make_games(SUMO, wrap="noisy-tv"), "one player"),
        (lambda: evergym.train("self-play", WALKER, tmp_path / "a"), "two players"),
        (lambda: evergym.train("self-play", SUMO, tmp_path / "a", creatures=UNEQUAL), "same body"),
    ]:
        with pytest.raises(evergym.EvergymError, match=cause):
            call()


def test_self_play_meets_and_keeps_its_versions(tmp_path):
    tiny = {"num_envs": 16, "n_steps": 4, "batch_size": 64, "n_epochs": 1, "bout_steps": 3}
    run = evergym.train(
        "self-play", SUMO, tmp_path, steps=6 * 64, version_every=2, report=False, **tiny
    )
    versions = [f"version-{n:05}" for n in range(4)]
    assert run.policy_names == ["default", "last", *versions]
    weights = [run.policy(name).weights.tobytes() for name in versions]
    assert len({*weights}) == 4
    assert weights[-1] == run.policy().weights.tobytes()
    met = {*run._checkpoint["algorithm"]["learner"]["episodes"]["simulator"]["names"]}
    assert "still" in met
    assert len(met & {*versions}) > 1
