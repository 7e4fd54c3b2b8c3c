"""The install commands that error messages print.

Each one names the running interpreter, so it works from any folder and in a shell where the
environment is not active. It names libraries and never evergym, which is on no package index.
"""

import importlib.util
import shlex
import sys
import sysconfig

# The extras of pyproject.toml. A test keeps the two the same.
EXTRAS = {
    "box2d": ["gymnasium[box2d]"],
    "ray": ["ray>=2.61,<2.62"],
    "sb3": ["sb3-contrib>=2.9,<3", "stable-baselines3>=2.9,<3"],
}


def pip_command(action: str, *arguments: str) -> str:
    """Return the shell command for pip's `action`, such as "install", in this environment."""
    if importlib.util.find_spec("pip") is None:  # uv makes environments that have no pip
        return shlex.join(["uv", "pip", action, "--python", sys.executable, *arguments])
    return shlex.join([sys.executable, "-m", "pip", action, *arguments])


def extra_command(extra: str) -> str:
    """Return the shell command that installs the libraries of an extra."""
    if extra != "box2d":
        return pip_command("install", *EXTRAS[extra])
    # box2d-py has no wheel. Its build runs swig from PATH, which fails in pip's isolated builds.
    install_tools = pip_command("install", "setuptools", "swig==4.*")
    build = pip_command("install", "--no-build-isolation", *EXTRAS[extra])
    scripts = shlex.quote(sysconfig.get_path("scripts"))
    return f'{install_tools} && PATH={scripts}:"$PATH" {build}'
