"""The disk cache of kernels, and what the user is told when Numba cannot do its usual work."""

import errno
import importlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

import evergym
from evergym.compiled import cache, cpu, jit
from evergym.compiled.fingerprint import Fingerprint

posix = pytest.mark.skipif(os.name != "posix", reason="needs owners and modes")

# A plugin whose kernel is made from other modules in every way that Numba allows.
SOURCES = {
    "kernels": """
import numpy as np
import cached_plugin.constants
from evergym.compiled.jit import kernel
from evergym.compiled.structs import stack_structs
from cached_plugin.callees import generic, scaled
from cached_plugin.constants import OFFSET, TABLE
from cached_plugin.structs import Cell

@kernel
def total(x):
    cell = stack_structs(Cell, 1)
    cell.value = 256 + 7
    others = cached_plugin.constants.BY_ATTRIBUTE + generic(x) + cell.value
    return scaled(x) + OFFSET + TABLE[1] + others

@kernel
def shifted(x):
    return scaled(x) + 1
""",
    "callees": """
from evergym.compiled.jit import routine
from cached_plugin.constants import FACTOR

@routine
def scaled(x):
    return FACTOR * x

def generic(x):
    raise NotImplementedError
""",
    "overloads": """
from numba.extending import overload
from cached_plugin.callees import generic

@overload(generic)
def _generic(x):
    return lambda x: 40000
""",
    "constants": """
import numpy as np
from cached_plugin.base import BASE
FACTOR = 2
OFFSET = BASE * 10
TABLE = np.array([0, 300])
BY_ATTRIBUTE = 5000
""",
    "structs": """
from evergym.compiled.structs import Byte, Short, Struct

class Cell(Struct):
    value: Byte
""",
    "base": "BASE = 1",
    "report": "TITLE = 'a'",
    "__init__": "from cached_plugin import overloads, report",
}
TOTAL = 2 + 10 + 300 + 5000 + 40000 + 7


class Plugin:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "__pycache__" / "evergym-kernels"
        folder.mkdir()
        for module, source in SOURCES.items():
            (folder / f"{module}.py").write_text(source)

    def edit(self, module, old, new):
        path = self.folder / f"{module}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("cached_plugin")]:
            del sys.modules[name]

    def load(self):
        """Import the kernels afresh, as a new process would."""
        self.forget()
        importlib.invalidate_caches()
        return importlib.import_module("cached_plugin.kernels")

    def run(self):
        """Return a fresh kernel's result, and whether it was compiled or loaded."""
        total = self.load().total
        return total(1), "loaded" if total.stats.cache_hits else "compiled"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    numba.config.reload_config()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    cache._announce_once.cache_clear()
    plugin = Plugin(tmp_path / "cached_plugin")
    yield plugin
    plugin.forget()
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(
    ("module", "old", "new", "change"),
    [
        ("base", "1", "2", 10),
        ("constants", "FACTOR = 2", "FACTOR = 3", 1),
        ("constants", "300", "400", 100),
        ("constants", "5000", "6000", 1000),
        ("callees", "FACTOR * x", "FACTOR - x", -1),
        ("overloads", "40000", "50000", 10000),
        ("structs", "value: Byte", "value: Short", 256),
    ],
)
def test_an_edit_in_another_module_replaces_the_machine_code(plugin, module, old, new, change):
    assert plugin.run() == (TOTAL, "compiled")
    plugin.edit(module, old, new)
    assert plugin.run() == (TOTAL + change, "compiled")
    assert plugin.run() == (TOTAL + change, "loaded")
    assert len(list(plugin.cache.iterdir())) == 1


def test_an_unrelated_edit_compiles_nothing(plugin):
    plugin.run()
    plugin.edit("report", "'a'", "'b'")
    assert plugin.run() == (TOTAL, "loaded")


def test_an_edit_between_import_and_compiling_is_not_missed(plugin):
    kernels = plugin.load()
    plugin.edit("callees", "FACTOR * x", "FACTOR - x")
    assert kernels.total(1) == TOTAL
    assert plugin.run() == (TOTAL - 1, "compiled")


def test_a_constant_that_was_patched_for_a_while_does_not_reach_the_next_start(plugin):
    kernels = plugin.load()
    callees = sys.modules["cached_plugin.callees"]
    callees.FACTOR = 9
    assert kernels.shifted(1) == 10
    callees.FACTOR = 2
    kernels.total(1)  # this links the callee that was compiled with 9
    assert plugin.run() == (TOTAL, "compiled")


def test_the_sumo_rules_depend_on_the_creatures_timestep(monkeypatch):
    from evergym.envs.sumo import rules

    before = Fingerprint(rules.compute_rewards.py_func, ()).digest
    assert Fingerprint(rules.compute_rewards.py_func, ()).digest == before
    monkeypatch.setattr(rules, "TIMESTEP", 0.02)
    assert Fingerprint(rules.compute_rewards.py_func, ()).digest != before


def test_each_tuple_of_argument_types_has_its_own_code(plugin):
    for expected_loads in 0, 2:
        shifted = plugin.load().shifted
        assert (shifted(1), shifted(0.25)) == (3, 1.5)
        assert len(shifted.stats.cache_hits) == expected_loads


def test_a_failed_write_leaves_no_old_code_in_use(plugin, monkeypatch, capsys):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    plugin.run()
    plugin.edit("base", "1", "2")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full_disk)
        assert plugin.run() == (TOTAL + 10, "compiled")
    assert "No space left on device" in capsys.readouterr().err
    assert len(list(plugin.cache.iterdir())) == 1
    assert plugin.run() == (TOTAL + 10, "compiled")


def test_a_file_that_is_cut_short_or_damaged_is_compiled_again(plugin):
    plugin.run()
    [path] = plugin.cache.iterdir()
    whole = path.read_bytes()
    for damaged in b"", whole[:-100], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]:
        path.write_bytes(damaged)
        assert plugin.run() == (TOTAL, "compiled")
    assert plugin.run() == (TOTAL, "loaded")


def test_only_files_unused_for_a_month_are_deleted(plugin):
    plugin.run()
    (plugin.cache / "renamed-0.kernel").touch()
    long_ago = time.time() - 40 * 24 * 3600
    for path in plugin.cache.iterdir():
        os.utime(path, (long_ago, long_ago))
    assert plugin.run() == (TOTAL, "loaded")
    plugin.load().shifted(1)
    kept = sorted(path.name.split("-")[0] for path in plugin.cache.iterdir())
    assert kept == ["shifted", "total"]


@posix
@pytest.mark.parametrize("exposed", ["folder", "file"])
@pytest.mark.parametrize("mode", [0o775, 0o757])
def test_code_that_others_can_write_is_not_loaded(plugin, exposed, mode):
    plugin.run()
    [path] = plugin.cache.iterdir()
    (path if exposed == "file" else plugin.cache).chmod(mode)
    assert plugin.run() == (TOTAL, "compiled")
    assert plugin.run() == (TOTAL, "loaded")  # from a new file, or from the next folder


@posix
def test_another_users_code_is_not_loaded(plugin, monkeypatch):
    plugin.run()
    if os.geteuid() == 0:
        os.chown(plugin.cache, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    assert plugin.run() == (TOTAL, "compiled")


@posix
def test_each_folder_that_cannot_be_made_gives_way_to_the_next(plugin, tmp_path, capsys):
    # A file in a folder's place stops root too, which a mode would not.
    (plugin.folder / "__pycache__").touch()
    for parent in tmp_path / "home", tmp_path / "tmp":
        assert plugin.run() == (TOTAL, "compiled")
        assert plugin.run() == (TOTAL, "loaded")
        assert len(list(parent.glob("*/total-*.kernel"))) == 1
        parent.rename(parent.with_suffix(".old"))
        parent.touch()
    assert "NUMBA_CACHE_DIR" not in capsys.readouterr().err
    assert plugin.run() == plugin.run() == (TOTAL, "compiled")
    assert capsys.readouterr().err.count("Set NUMBA_CACHE_DIR") == 1


def test_numba_cache_dir_comes_first(plugin, tmp_path, monkeypatch):
    plugin.run()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    numba.config.reload_config()
    assert plugin.run() == (TOTAL, "compiled")
    assert plugin.run() == (TOTAL, "loaded")
    assert len(list(tmp_path.glob("chosen/*/total-*.kernel"))) == 1


def test_another_process_loads_the_walker_without_compiling():
    script = "import gymnasium; gymnasium.make('evergym:evergym/BipedalWalker-v0').reset(seed=0)"
    exec(script)
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "compiling" not in process.stderr


def test_with_numba_turned_off_each_family_names_the_cause_and_the_cure():
    script = """
import gymnasium, evergym
for name in "BipedalWalker", "Hexapod", "RoboSumo", "Minecraft2D", "DoubleCartPole":
    try:
        gymnasium.make(f"evergym/{name}-v0").reset(seed=0)
    except evergym.EvergymError as error:
        print(error)
"""
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    lines = process.stdout.splitlines()
    assert len(lines) == 5, process.stderr
    assert all(line.endswith("unset NUMBA_DISABLE_JIT") for line in lines)


def test_with_numba_turned_off_only_running_a_kernel_fails(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    first = jit.kernel(lambda values: values[0])
    with pytest.raises(evergym.EvergymError, match="unset NUMBA_DISABLE_JIT"):
        first(np.zeros(1))


on_x86 = pytest.mark.skipif(not cpu.target_cpu()[0].startswith("x86_64"), reason="names x86 CPUs")


@on_x86
@pytest.mark.parametrize(
    ("name", "features", "expected"),
    [
        ("haswell", "", True),
        ("generic", "+avx,+fma", True),
        ("haswell", "-fma", False),
        ("ivybridge", "", False),
        ("generic", "", False),
    ],
)
def test_fma_is_known_from_a_cpus_name_or_its_features(name, features, expected):
    assert cpu.has_fma(cpu.target_cpu()[0], name, features) == expected


@on_x86
def test_a_lack_of_fma_is_announced_once_even_for_cached_code(plugin, monkeypatch, capsys):
    plugin.run()
    capsys.readouterr()
    cache._announce_once.cache_clear()
    triple = cpu.target_cpu()[0]
    monkeypatch.setattr(cpu, "target_cpu", lambda: (triple, "generic", ""))
    assert plugin.run() == plugin.run() == (TOTAL, "loaded")
    [line] = capsys.readouterr().err.splitlines()
    assert re.search("FMA.*40 times.*(Unset NUMBA_CPU_NAME|pass the host's CPU)", line)


def test_one_module_reaches_into_numba():
    internal = re.compile(r"numba\.core|from numba import .*\bcore\b")
    sources = Path(evergym.__file__).parent.rglob("*.py")
    names = [path.name for path in sources if internal.search(path.read_text(encoding="utf-8"))]
    assert names == ["numba_internals.py"]
