"""Ray, on a real cluster of two nodes with a token and TLS. The tests share it."""

import importlib
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import psutil
import pytest
from helpers import DOUBLE, TINY_POET, WALKER, files_of

import evergym
from evergym.cli.main import main
from evergym.rollout.workers import current_workers

ANTS = Path(evergym.__file__).with_name("envs") / "sumo" / "policies" / "ant"
pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::FutureWarning:ray"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]

# A user's module. An episode is one step, which pays 7.
USERS_MODULE = """
import gymnasium as gym
import numpy as np

class Seven(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.reward = 7.0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.reward, True, False, {}

gym.register("ByName-v0", f"{__name__}:Seven")
gym.register("ByClass-v0", Seven)
"""


@pytest.fixture(scope="module")
def shared_nodes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    make_certificate = (  # as in docs/clusters.md
        "openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=ray -keyout ray.key "
        "-out ray.crt -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    )
    subprocess.run(make_certificate.split(), cwd=folder, capture_output=True, check=True)
    security = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USE_TLS": "1",
        "RAY_TLS_SERVER_CERT": str(folder / "ray.crt"),
        "RAY_TLS_SERVER_KEY": str(folder / "ray.key"),
        "RAY_TLS_CA_CERT": str(folder / "ray.crt"),
    }
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("two_nodes.py")],
        env=os.environ | security,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    ) as process:
        process.address = process.stdout.readline().strip()
        assert process.address, "the cluster did not start"
        process.security = security
        yield process


@pytest.fixture
def nodes(shared_nodes, monkeypatch):
    """The cluster, with its token and its certificate in this process's environment."""
    for name, value in shared_nodes.security.items():
        monkeypatch.setenv(name, value)
    return shared_nodes


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("RAY_gcs_rpc_server_connect_timeout_s", "0")
    monkeypatch.setenv("RAY_py_gcs_connect_timeout_s", "1")


def outcome(run):
    return run.summary | {"seconds": 0}, [*files_of(run.folder.policies).values()]


def work(folder, callbacks=()):
    quiet = {"report": False, "progress": False}
    es = evergym.train("es", DOUBLE, folder / "es", steps=20_000, **quiet)
    landscape = evergym.landscape(es, size=5, max_episode_steps=50)
    games = evergym.tournament(ANTS / "version-1[45]*", games=2, rounds=1, bouts=1, progress=False)
    poet = evergym.train(
        "poet", WALKER, folder / "poet", steps=40_000, callbacks=callbacks, **quiet, **TINY_POET
    )
    return es.summary["score"], landscape.fitness.tolist(), games, outcome(poet)


def refusal(address, folder, capsys):
    """Return the message of a training command that must fail, and write nothing."""
    assert main(["train", "es", DOUBLE, "--out", str(folder / "run"), "--ray", address]) == 2
    assert not (folder / "run").exists()
    (message,) = capsys.readouterr().err.splitlines()
    return message


def test_a_missing_or_wrong_token_is_refused(nodes, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("RAY_AUTH_TOKEN_PATH", raising=False)
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    message = refusal(nodes.address, tmp_path, capsys)
    assert "has no token" in message
    assert "ray get-auth-token" in message
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    message = refusal(nodes.address, tmp_path, capsys)
    assert "token is missing or incorrect" in message
    assert "ray get-auth-token" in message
    assert not (tmp_path / ".ray").exists()


@pytest.mark.usefixtures("impatient")
def test_a_driver_without_tls_is_refused(nodes, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("RAY_USE_TLS", "0")
    assert "RAY_USE_TLS" in refusal(nodes.address, tmp_path, capsys)


def test_a_module_that_the_nodes_lack_is_named(nodes, tmp_path, monkeypatch):
    (tmp_path / "only_on_the_driver.py").write_text(USERS_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("only_on_the_driver")
    try:
        with evergym.cluster(nodes.address):
            for name in ["ByName-v0", "ByClass-v0"]:
                rollout = evergym.Rollout(evergym.environment(f"only_on_the_driver:{name}"))
                network = evergym.Network(rollout.observation_space, rollout.action_space, [])
                policy = evergym.Policy(network, [0.0] * network.num_weights)
                with pytest.raises(
                    evergym.EvergymError,
                    match=r"^a Ray node has no module 'only_on_the_driver': install .*$",
                ):
                    rollout.run([evergym.Job(policy, rollout.env.task, 0)])
    finally:
        del gym.registry["ByName-v0"], gym.registry["ByClass-v0"]


def test_work_that_cannot_be_pickled_is_refused(nodes):
    with (
        evergym.cluster(nodes.address),
        pytest.raises(evergym.EvergymError, match=r"^cannot send .* pickle '_thread.lock'.*$"),
    ):
        next(current_workers().map(max, threading.Lock(), [0]))


def test_a_cluster_gives_the_same_results_though_a_node_dies(nodes, tmp_path, monkeypatch):
    def kill(row):
        if row["iteration"] == 4:
            print(file=nodes.stdin)

    expected = work(tmp_path / "here")
    with evergym.cluster(nodes.address):
        import ray

        with monkeypatch.context() as patch:
            patch.setattr(evergym.Rollout, "_play_locally", None)  # the workers have their own
            patch.setattr("evergym.rollout.matches.run_episodes", None)
            assert sum(node["Alive"] for node in ray.nodes()) == 2
            assert work(tmp_path / "there", [kill]) == expected
        assert nodes.stdout.readline() == "killed\n"
        rollout = evergym.Rollout(evergym.environment("RoboSumo-v0"))
        task = rollout.env.task.replace(opponent="nobody")
        policy = evergym.Policy(
            (n := evergym.Network(rollout.observation_space, rollout.action_space, [])),
            [0.0] * n.num_weights,
        )
        with pytest.raises(evergym.EvergymError, match=r"^opponent 'nobody' is not"):
            rollout.run([evergym.Job(policy, task, 0)])
    monkeypatch.setattr(Path, "read_text", lambda *_, **__: "other code")
    monkeypatch.setattr("importlib.metadata.version", lambda _: "9.9")
    with pytest.raises(evergym.EvergymError, match=r"127.0.0.1 has evergym .* is evergym 9.9"):
        evergym.cluster(nodes.address).__enter__()


LOCAL_PROGRAM = """
import json, os, sys
import gymnasium as gym, psutil, ray
from ray._private.runtime_env import uv_runtime_env_hook as uv_hook
import evergym

uv_hook._get_uv_run_cmdline = lambda: ["uv", "run", "python", "program.py"]  # as under `uv run`
sys.path.append("library")
import seven

class Double(seven.Seven):
    def step(self, action):
        self.reward *= 2
        return super().step(action)

gym.register("FromScript-v0", Double)

def returns(name):
    rollout = evergym.Rollout(evergym.environment(name))
    network = evergym.Network(rollout.observation_space, rollout.action_space, [])
    policy = evergym.Policy(network, [0.0] * network.num_weights)
    return rollout.run([evergym.Job(policy, rollout.env.task, 0)]).returns.tolist()

names = ["seven:ByName-v0", "seven:ByClass-v0", "FromScript-v0"]
variables = dict(os.environ)
with evergym.cluster("local"):
    evergym.Rollout._here = None  # the workers have their own
    report = {"returns": [returns(name) for name in names]}
    report["worker_folder"] = ray.get(ray.remote(lambda: os.getcwd()).remote())
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    connections = [each for process in family for each in process.net_connections()]
    report["commands"] = [" ".join(process.cmdline()) for process in family[1:]]
    report["token"] = os.environ["RAY_AUTH_TOKEN"]
report["hosts"] = [end.ip for each in connections for end in (each.laddr, each.raddr) if end]
report["pids"] = [process.pid for process in family]
report["changed"] = [name for name in os.environ if os.environ[name] != variables.get(name)]
print(json.dumps(report))
"""


def test_a_local_cluster_is_private_imports_as_the_driver_does_and_leaves_nothing(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "seven.py").write_text(USERS_MODULE)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    variables["HOME"] = str(tmp_path / "home")
    variables["RAY_USE_TLS"] = "1"  # left over from a real cluster
    program = subprocess.run(
        [sys.executable, "-c", LOCAL_PROGRAM],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert program.returncode == 0, program.stderr
    report = json.loads(program.stdout)
    assert report["returns"] == [[7], [7], [14]]
    assert tmp_path.samefile(report["worker_folder"])

    assert {host.removeprefix("::ffff:") for host in report["hosts"]} == {"127.0.0.1"}
    assert any("raylet" in command for command in report["commands"])
    assert not any("dashboard.py" in command for command in report["commands"])
    assert not any(report["token"] in command for command in report["commands"])

    assert not (tmp_path / "home" / ".ray").exists()
    assert not {"RAY_AUTH_TOKEN", "RAY_USE_TLS", "PYTHONPATH"} & {*report["changed"]}
    running = [
        process
        for process in psutil.process_iter(["status"])
        if process.pid in report["pids"] and process.info["status"] != "zombie"
    ]
    assert not psutil.wait_procs(running, 10)[1]


@pytest.mark.usefixtures("impatient")
def test_an_address_with_no_cluster_is_refused_before_anything_is_written(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "unused")
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port in (closed.getsockname()[1], silent.getsockname()[1]):
            address = f"127.0.0.1:{port}"
            assert f"no Ray cluster answers at {address}" in refusal(address, tmp_path, capsys)
    assert "local, auto or HOST:PORT" in refusal("head", tmp_path, capsys)
