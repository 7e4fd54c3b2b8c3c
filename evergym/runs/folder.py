"""The files of a run. The checkpoint is the one record of progress; the rest follow from it."""

import json
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.registry import plugins
from evergym.runs.config import DEFAULT_MINUTES, Origin, RunConfig
from evergym.storage.arrays import FORMAT, check_format, pack, unpack
from evergym.storage.config_files import read_toml
from evergym.storage.files import naming_file_in_errors, write_atomically
from evergym.storage.json_files import read_json, to_json, write_json

_RECORDED_PACKAGES = ("evergym", "gymnasium", "numba", "numpy")


def unused_folder(name: str) -> Path:
    """Return runs/NAME or, if that exists, the first of runs/NAME-2 and so on that does not."""
    path = Path("runs", name)
    number = 1
    while path.exists():
        number += 1
        path = Path("runs", f"{name}-{number}")
    return path


def _comparable(config: RunConfig) -> str:
    """Return text that is equal for two configs that describe the same run."""
    return config.replace(origin=Origin()).completed().without_default_limit().fingerprint()


class RunFolder:
    """Names, reads and writes the files of a run. The folder need not exist yet."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.manifest = self.path / "manifest.json"
        self.config = self.path / "config.toml"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.previous = self.path / "checkpoint.previous.safetensors"
        self.metrics = self.path / "metrics.jsonl"
        self.summary = self.path / "summary.json"
        self.report = self.path / "report.html"
        self.policies = self.path / "policies"
        self.tensorboard = self.path / "tensorboard"

    @property
    def entries(self) -> tuple[Path, ...]:
        """The files and folders that a run writes, apart from its manifest."""
        return (
            self.config,
            self.checkpoint,
            self.previous,
            self.metrics,
            self.summary,
            self.report,
            self.policies,
            self.tensorboard,
        )

    def holds_run(self) -> bool:
        """Return whether a run has been created here. It may not have trained yet."""
        return self.manifest.is_file() and self.config.is_file()

    def check_unused(self) -> None:
        """Refuse the folder if a new run would overwrite anything in it."""
        if self.holds_run():
            raise EvergymError(
                f"{self.path} already holds a run; resume it, or choose another folder"
            )
        existing = [path for path in self.entries if path.exists()]
        # A manifest alone is ours if a run was killed as it began.
        if self.manifest.exists() and b'"evergym"' not in self.manifest.read_bytes():
            existing.append(self.manifest)
        if existing:
            raise EvergymError(
                f"{self.path} already holds {existing[0].name}; choose another folder"
            )

    def check_unused_or_same(self, config: RunConfig) -> None:
        """Refuse the folder unless it is free, or holds the very run that `config` describes."""
        if not self.holds_run():
            self.check_unused()
        elif _comparable(self.read_config()) != _comparable(config):
            raise EvergymError(
                f"{self.path} already holds a run with other settings; choose another folder"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for a `with` block, or refuse at once if another process holds it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise EvergymError(f"another process is training in {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def create(self, config: RunConfig) -> None:
        """Write the manifest and the config of a new run, in a folder that exists and is locked."""
        self.check_unused()
        text = config.to_toml()
        manifest = {
            "format": FORMAT,
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in _RECORDED_PACKAGES},
            "origin": config.origin.model_dump(exclude_defaults=True),
        }
        write_json(self.manifest, manifest)
        self.write_config(text)

    def write_config(self, config: bytes) -> None:
        """Replace config.toml with text from `RunConfig.to_toml`."""
        write_atomically(self.config, config)

    def read_config(self) -> RunConfig:
        """Read the run's config. Its tables are not checked until `RunConfig.completed`."""
        if not self.holds_run():
            raise EvergymError(f"{self.path} holds no run")
        manifest = read_json(self.manifest)
        check_format(manifest.get("format"), self.path)
        fields: dict[str, Any] = {"settings": {}, "options": {}, "task": {}}
        fields |= read_toml(self.config)
        fields["origin"] = manifest.get("origin", {})
        try:
            config = RunConfig(**fields)
            if f"evergym/{config.env}" in plugins.families():
                config = config.replace(env=f"evergym/{config.env}")
            if not (config.minutes or config.steps):
                config = config.replace(minutes=DEFAULT_MINUTES)
            if "origin" not in manifest:
                # Such runs wrote their id's step limit as if it had been given.
                config = config.without_default_limit()
        except EvergymError as error:
            raise EvergymError(f"{self.config}: {error}") from None
        return config

    def read_checkpoint(self) -> dict[str, Any] | None:
        """Read the checkpoint, or the one before if it is missing. With neither, return None."""
        try:
            return unpack(self.checkpoint)
        except FileNotFoundError:
            return unpack(self.previous) if self.previous.exists() else None
        except EvergymError as error:
            message = str(error)
            if self.previous.exists():
                message += "; delete it to go on from the checkpoint before"
            raise EvergymError(message) from None

    def write_checkpoint(
        self, state: dict[str, Any], rows: list[dict[str, Any]], logged_bytes: int
    ) -> int:
        """Append to the metrics, and then save a checkpoint that records their length.

        Args:
            state: The trainer's state.
            rows: The metrics of the iterations since the last checkpoint.
            logged_bytes: The length of the metrics file at the last checkpoint. Whatever follows
                is from work that was lost, and is dropped.

        Returns:
            The new length of the metrics file, in bytes.
        """
        with naming_file_in_errors(self.metrics), self.metrics.open("ab") as file:
            file.truncate(min(logged_bytes, file.tell()))
            file.write("".join(to_json(row) + "\n" for row in rows).encode())
            file.flush()
            os.fsync(file.fileno())
        logged_bytes = self.metrics.stat().st_size
        write_atomically(self.checkpoint, pack({**state, "logged": logged_bytes}), self.previous)
        return logged_bytes

    def read_metrics(self, logged_bytes: int) -> list[dict[str, Any]]:
        """Read the rows that a checkpoint covers: those in the file's first `logged_bytes`."""
        if not self.metrics.exists():
            return []
        text = self.metrics.read_bytes()[:logged_bytes]
        try:
            if len(text) < logged_bytes:
                raise ValueError("it is cut short")
            return [json.loads(line) for line in text.splitlines()]
        except ValueError as error:
            advice = "delete it to go on without the earlier curves"
            raise EvergymError(f"{self.metrics} is damaged ({error}); {advice}") from None

    def policy(self, name: str) -> Path:
        """Return the path of the policy that has this name."""
        return self.policies / f"{name}.safetensors"

    def write_policies(self, files: Mapping[str, bytes]) -> None:
        """Write the file of each policy, by name, unless it is unchanged."""
        self.policies.mkdir(exist_ok=True)
        for name, content in files.items():
            path = self.policy(name)
            if not path.exists() or path.read_bytes() != content:
                write_atomically(path, content)
