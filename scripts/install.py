"""Installs this clone, as `.` or `.[dev]`, into the environment that runs this script.

uv does the work, since it downloads and unpacks packages in parallel. It does not read pip's
configuration, so this script passes that on. An install that is up to date needs no network.
"""

import ast
import hashlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

# Each of pip's settings, and the environment variable from which uv reads the same thing.
UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def parse_pip_settings(listing: str) -> dict[str, str]:
    """Returns the settings that `pip install` would use, given the output of `pip config list`."""
    settings = {}
    for section in ("global.", "install.", ":env:."):  # a later one overrides an earlier one
        for line in listing.splitlines():
            if line.startswith(section):
                name, _, value = line.removeprefix(section).partition("=")
                settings[name] = ast.literal_eval(value)
    return settings


def uv_environment(pip_settings: dict[str, str]) -> dict[str, str]:
    """Returns the environment variables that make uv look for packages where pip would."""
    environment = {
        "UV_INDEX_STRATEGY": "unsafe-best-match",  # pip's rule: the best version on any index
        "UV_SYSTEM_CERTS": "1",
    }
    for name, variable in UV_VARIABLES.items():
        if value := pip_settings.get(name):
            if name == "find-links":
                value = ",".join(value.split())
            environment[variable] = value.strip().replace("\n", " ")
    return environment


def run_module(*arguments: str, environment: dict[str, str] | None = None) -> None:
    """Runs `python -m`, and exits if it fails. The module has then said why."""
    if status := subprocess.call([sys.executable, "-m", *arguments], env=environment):
        sys.exit(status)


def install(requirement: str) -> None:
    pinned = ("--constraint", "constraints.txt")
    if importlib.util.find_spec("pip") is None:  # as in an environment that uv made
        run_module("ensurepip", "--default-pip")
    if importlib.util.find_spec("uv") is None:
        run_module("pip", "install", "--quiet", "--disable-pip-version-check", *pinned, "uv")

    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    pip_settings = parse_pip_settings(listing)
    options = ["--python", sys.executable, *pinned, "--build-constraint", "constraints.txt"]
    if pip_settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    environment = uv_environment(pip_settings) | dict(os.environ)
    run_module("uv", "pip", "install", *options, "--editable", requirement, environment=environment)


def main(requirement: str) -> None:
    """Installs the requirement, unless it was already installed from these same files."""
    inputs = Path("pyproject.toml").read_bytes() + Path("constraints.txt").read_bytes()
    digest = hashlib.sha256(inputs + bytes(Path.cwd())).hexdigest()
    record = Path(sys.prefix, "evergym-install.txt")
    wanted = f"{digest} {requirement}"
    # The record of ".[dev]" starts with that of ".", which it includes.
    if record.exists() and record.read_text().startswith(wanted):
        return
    record.unlink(missing_ok=True)
    install(requirement)
    record.write_text(wanted)


if __name__ == "__main__":
    main(sys.argv[1])
