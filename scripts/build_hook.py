"""Stops a build at once on a Python that evergym does not run on.

An older pip checks `requires-python` only after it has downloaded every dependency. This file runs
on whichever Python the user has, so it uses no recent syntax.
"""

import sys

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PythonVersionCheck(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        running = ".".join(map(str, sys.version_info[:2]))
        if running not in self.metadata.core.python_constraint:
            sys.exit(
                f"evergym needs Python {self.metadata.core.requires_python}, and this is "
                f"{running}. In a clone, `make demo` or `uv run evergym demo` picks the right one."
            )
