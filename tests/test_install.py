"""The set-up scripts, the pinned versions, and the install commands in error messages."""

import importlib.util
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from evergym.core.errors import missing_extra_error
from evergym.core.install import EXTRAS

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = (ROOT / ".python-version").read_text().strip()


def test_the_python_that_make_picks_is_the_only_one_that_pip_accepts():
    versions = [f"3.{minor}" for minor in range(8, 30)]
    assert list(SpecifierSet(PROJECT["requires-python"]).filter(versions)) == [VERSION]


def test_a_build_on_another_python_stops_and_says_why(tmp_path, monkeypatch):
    [hook] = WheelBuilder(str(ROOT)).get_build_hooks(str(tmp_path)).values()
    hook.initialize("standard", {})
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 13, 0))
        with pytest.raises(SystemExit, match=r"needs Python .*, and this is 3\.13\."):
            hook.initialize("standard", {})


def test_each_requirement_is_pinned_to_a_version_that_it_accepts():
    lines = [line.partition("#")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()]
    pins = dict(line.strip().split("==") for line in lines if line)
    for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            if requirement.name != "evergym":
                assert pins[canonicalize_name(requirement.name)] in requirement.specifier


def test_error_messages_know_the_libraries_of_each_extra():
    declared = PROJECT["optional-dependencies"]
    assert {name: declared[name] for name in declared.keys() - {"all", "dev"}} == EXTRAS


def fake_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run_shell(arguments, folder):
    """Runs sh in the folder, with only the folder's `bin` on PATH."""
    return subprocess.run(
        ["/bin/sh", *arguments],
        cwd=folder,
        env={"PATH": str(folder / "bin")},
        capture_output=True,
        text=True,
    )


def printed_command(extra):
    return str(missing_extra_error("this", extra)).split("`")[1]


def test_the_box2d_command_builds_with_the_environments_swig_on_path(tmp_path, monkeypatch):
    python = tmp_path / "a folder" / "python"
    fake_program(python, 'echo "$PATH" "$@"')
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: object())
    tools, build = run_shell(["-c", printed_command("box2d")], tmp_path).stdout.splitlines()
    assert tools.endswith(" -m pip install setuptools swig==4.*")
    assert build.startswith(sysconfig.get_path("scripts") + ":")
    assert build.endswith(" -m pip install --no-build-isolation gymnasium[box2d]")


def test_an_environment_without_pip_is_given_a_uv_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    expected = ["uv", "pip", "install", "--python", sys.executable, *EXTRAS["ray"]]
    assert shlex.split(printed_command("ray")) == expected


def fake_python(path, version):
    """Makes a program that runs `-c` as that version of Python would, and echoes anything else."""
    pretend = f"import sys; sys.version_info = ({version.replace('.', ', ')}, 0);"
    run_code = f'exec {shlex.quote(sys.executable)} -S -c "{pretend} $2"'
    fake_program(path, f'[ "$1" = -c ] && {run_code}\necho {path.name} "$@"')


def make_venv(folder):
    shutil.copy(ROOT / ".python-version", folder)
    return run_shell([ROOT / "scripts" / "make_venv.sh"], folder)


@pytest.mark.parametrize("name", [f"python{VERSION}", "python3", "python"])
def test_a_venv_of_another_python_is_made_again_with_the_right_one(tmp_path, name):
    fake_python(tmp_path / ".venv/bin/python", "3.11")
    fake_python(tmp_path / "bin/python3", "3.99")
    fake_python(tmp_path / "bin" / name, VERSION)
    assert make_venv(tmp_path).stdout.splitlines()[-1] == f"{name} -m venv --clear .venv"


def test_a_venv_of_the_right_python_is_kept(tmp_path):
    fake_python(tmp_path / ".venv/bin/python", VERSION)
    fake_python(tmp_path / "bin/python3", VERSION)
    result = make_venv(tmp_path)
    assert (result.returncode, result.stdout) == (0, "")


def test_without_the_right_python_make_says_how_to_get_it_or_asks_uv(tmp_path):
    fake_python(tmp_path / "bin/python3", "3.99")
    result = make_venv(tmp_path)
    [message] = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"needs Python {VERSION}" in message

    fake_program(tmp_path / "bin/uv", 'echo uv "$@"')
    command = make_venv(tmp_path).stdout.splitlines()[-1]
    assert command == f"uv venv --clear --no-project --python {VERSION} .venv"


@pytest.fixture
def script():
    """The names that scripts/install.py defines, as its functions see them."""
    return runpy.run_path(ROOT / "scripts" / "install.py")["main"].__globals__


def test_uv_is_given_the_settings_that_pip_install_would_use(script):
    listing = "\n".join(
        [
            ":env:.index-url='file:///from-the-environment'",
            "download.proxy='not-for-installs'",
            r"global.find-links='\n/first\n/second'",
            "global.cert='/global.pem'",
            "global.index-url='file:///from-a-file'",
            "install.cert='/install.pem'",
        ]
    )
    environment = script["uv_environment"](script["parse_pip_settings"](listing))
    assert environment["UV_INDEX_URL"] == "file:///from-the-environment"
    assert environment["UV_FIND_LINKS"] == "/first,/second"
    assert environment["SSL_CERT_FILE"] == "/install.pem"
    assert "ALL_PROXY" not in environment


def test_an_install_is_repeated_only_for_more_extras_or_other_pins(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    Path("pyproject.toml").touch()
    Path("constraints.txt").touch()
    installed = []
    script["install"] = installed.append
    for requirement in (".", ".", ".[dev]", ".", ".[dev]"):
        script["main"](requirement)
    assert installed == [".", ".[dev]"]

    Path("constraints.txt").write_text("numpy==2.5.0")
    script["main"](".[dev]")
    assert installed == [".", ".[dev]", ".[dev]"]
