"""Other packages' plugins, and missing extras, each in a fresh interpreter."""

import os
import subprocess
import sys

ENTRY_POINTS = """
[evergym.envs]
absent = no_such_module:family
misshapen = stranger:Idle
hills = stranger:family
hollow = stranger:hollow
taken = stranger:taken
[evergym.algorithms]
es = stranger:Idle
crooked = stranger:Idle
unfinished = stranger:Unfinished
lost = no_such_module:Lost
[evergym.wrappers]
idle = stranger:Idle
"""

STRANGER = """
import evergym

class Idle(evergym.Wrapper):
    "Ignores every action."
    def advance(self, orders, actions):
        super().advance(orders, None if actions is None else 0 * actions)

class Unfinished(evergym.Algorithm):
    iterate = agents = state = None

hollow = evergym.Family({"stranger/Hollow-v0": evergym.Variant("")}, "stranger:Nothing")
taken = evergym.Family({"evergym/Hexapod-v0": evergym.Variant("")}, "stranger:Idle")
family = evergym.Family(
    {"stranger/Hills-v0": evergym.Variant("Hills.", {"roughness": 5}, 20)},
    "evergym.envs.walker.simulator:make_simulator",
    "evergym:WalkerTask",
    "evergym.envs.walker.task:WalkerOptions",
)
"""


def python(program, folder):
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    command = [sys.executable, "-c", program]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )


def install_stranger(folder):
    (folder / "stranger.py").write_text(STRANGER)
    (record := folder / "stranger-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: stranger\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)


def test_broken_plugins_are_named_and_the_rest_work(tmp_path):
    install_stranger(tmp_path)
    program = """
import evergym
run = evergym.train("es", "stranger/Hills-v0", "run", steps=1, wrap="idle", report=False)
print(run.config.task["roughness"], run.config.wrap, evergym.catalogue()["wrappers"])
"""
    result = python(program, tmp_path)
    assert result.returncode == 0, result.stderr
    assert all(
        part in result.stdout for part in ["5.0 ('idle',)", "stranger", "Ignores every action."]
    )
    assert all(
        f"plugin {name!r} of stranger" in result.stderr
        for name in ["absent", "misshapen", "taken", "es"]
    )


def test_a_plugin_of_the_wrong_shape_is_named_in_the_list_and_when_used(tmp_path):
    install_stranger(tmp_path)
    program = """
from evergym.cli.main import main
for line in "list", "train crooked CartPole-v1", "train es stranger/Hollow-v0":
    main(line.split())
"""
    result = python(program, tmp_path)
    wrong = "of stranger has the wrong shape: it"
    assert f"'crooked' {wrong} is not a subclass of evergym.Algorithm" in result.stderr
    assert "the simulator of stranger/Hollow-v0, from stranger, failed to load" in result.stderr
    assert f"'unfinished' {wrong} lacks restore" in result.stdout
    assert "'lost' of stranger failed to load" in result.stdout


def test_a_missing_extra_gives_the_install_command(tmp_path):
    program = """
import sys, gymnasium, evergym
sys.modules["Box2D"] = sys.modules["stable_baselines3"] = sys.modules["torch"] = None
for make in (lambda i: gymnasium.make(i, engine="box2d"), evergym.make_sb3_env):
    try:
        make("evergym/BipedalWalker-v0")
    except evergym.EvergymError as error:
        print(error)
"""
    box2d, sb3 = python(program, tmp_path).stdout.splitlines()
    assert "--no-build-isolation 'gymnasium[box2d]'" in box2d
    assert "stable-baselines3>=" in sb3
