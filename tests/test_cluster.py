"""Ray, on a real cluster of two nodes. The tests share it, and the last kills one of them."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import DOUBLE, TINY_POET, WALKER, files_of

import evergym
from evergym.cli.main import main
from evergym.runs import cluster

ANTS = Path(evergym.__file__).with_name("envs") / "sumo" / "policies" / "ant"
pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::FutureWarning:ray"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.fixture
def nodes():
    command, pipes = [sys.executable, Path(__file__).with_name("two_nodes.py")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipes, stdout=pipes, text=True, bufsize=1) as process:
        process.address = process.stdout.readline().strip()
        yield process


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


def test_a_cluster_gives_the_same_results_though_a_node_dies(nodes, tmp_path, monkeypatch):
    def kill(row):
        if row["iteration"] == 4:
            print(file=nodes.stdin)

    expected = work(tmp_path / "here")
    with evergym.cluster(nodes.address):
        import ray

        with monkeypatch.context() as patch:
            patch.setattr(evergym.Rollout, "_here", None)  # the workers have their own
            patch.setattr("evergym.core.matches._bout", None)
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
    monkeypatch.setattr(cluster.metadata, "version", lambda _: "9.9")
    with pytest.raises(evergym.EvergymError, match=r"127.0.0.1 has evergym .* is evergym 9.9"):
        evergym.cluster(nodes.address).__enter__()


def test_a_local_cluster_listens_only_to_this_machine_and_is_gone_afterwards():
    program = """
import json, psutil, evergym
with evergym.cluster("local"):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [own for process in family for own in process.net_connections()]
    commands = [" ".join(process.cmdline()) for process in family[1:]]
hosts = [end.ip for own in sockets for end in (own.laddr, own.raddr) if end]
print(json.dumps([hosts, commands, [process.pid for process in family]]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    hosts, commands, pids = json.loads(done.stdout)
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    assert any("raylet" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)
    alive = [own for own in psutil.process_iter(["status"]) if own.pid in pids]
    assert not psutil.wait_procs([p for p in alive if p.info["status"] != "zombie"], 10)[1]


def test_an_address_with_no_cluster_is_refused_before_anything_is_written(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address, cause in [
            (f"127.0.0.1:{closed.getsockname()[1]}", "no Ray cluster answers"),
            (f"127.0.0.1:{silent.getsockname()[1]}", "not the head of a Ray cluster"),
            ("head", "local, auto or HOST:PORT"),
        ]:
            assert (
                main(["train", "es", DOUBLE, "--out", str(tmp_path / "a"), "--ray", address]) == 2
            )
            assert cause in capsys.readouterr().err
    assert not (tmp_path / "a").exists()
