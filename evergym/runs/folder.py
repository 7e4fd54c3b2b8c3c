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


class RunFolder:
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
        return self.manifest.is_file() and self.config.is_file()

    def check_unused(self) -> None:
        if self.holds_run():
            raise EvergymError(
                f"{self.path} already holds a run; resume it, or choose another folder"
            )
        taken = [path for path in self.entries if path.exists()]
        # A manifest alone is ours if a run was killed as it began.
        if self.manifest.exists() and b'"evergym"' not in self.manifest.read_bytes():
            taken.append(self.manifest)
        if taken:
            raise EvergymError(f"{self.path} already holds {taken[0].name}; choose another folder")

    def check_unused_or_same(self, config: RunConfig) -> None:
        """Refuse the folder unless it is free, or holds the very run that `config` describes."""
        if not self.holds_run():
            self.check_unused()
            return
        saved, wanted = (
            each.replace(origin=Origin()).completed().without_default_limit().fingerprint()
            for each in (self.read_config(), config)
        )
        if saved != wanted:
            raise EvergymError(
                f"{self.path} already holds a run with other settings; choose another folder"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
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
        write_atomically(self.config, config)

    def read_config(self) -> RunConfig:
        if not self.holds_run():
            raise EvergymError(f"{self.path} holds no run")
        manifest = read_json(self.manifest)
        check_format(manifest.get("format"), self.path)
        values: dict[str, Any] = {"settings": {}, "options": {}, "task": {}}
        values |= read_toml(self.config)
        values["origin"] = manifest.get("origin", {})
        try:
            config = RunConfig(**values)
            if f"evergym/{config.env}" in plugins.families():
                config = config.replace(env=f"evergym/{config.env}")
            if not (config.minutes or config.steps):
                config = config.replace(minutes=DEFAULT_MINUTES)
            # The runs that have no origin wrote their id's step limit as if it had been given.
            return config if "origin" in manifest else config.without_default_limit()
        except EvergymError as error:
            raise EvergymError(f"{self.config}: {error}") from None

    def read_checkpoint(self) -> dict[str, Any] | None:
        try:
            return unpack(self.checkpoint)
        except FileNotFoundError:
            return unpack(self.previous) if self.previous.exists() else None
        except EvergymError as error:
            cure = "; delete it to go on from the checkpoint before" * self.previous.exists()
            raise EvergymError(f"{error}{cure}") from None

    def write_checkpoint(
        self, state: dict[str, Any], rows: list[dict[str, Any]], logged: int
    ) -> int:
        """Log `rows` after the metrics' first `logged` bytes, then save. Returns their length."""
        with naming_file_in_errors(self.metrics), self.metrics.open("ab") as file:
            file.truncate(min(logged, file.tell()))
            file.write("".join(to_json(row) + "\n" for row in rows).encode())
            file.flush()
            os.fsync(file.fileno())
        logged = self.metrics.stat().st_size
        write_atomically(self.checkpoint, pack({**state, "logged": logged}), self.previous)
        return logged

    def read_metrics(self, logged: int) -> list[dict[str, Any]]:
        """The rows that a checkpoint covers. Later ones are from work that was lost."""
        if not self.metrics.exists():
            return []
        text = self.metrics.read_bytes()[:logged]
        try:
            if len(text) < logged:
                raise ValueError("it is cut short")
            return [json.loads(line) for line in text.splitlines()]
        except ValueError as error:
            cure = "delete it to go on without the earlier curves"
            raise EvergymError(f"{self.metrics} is damaged ({error}); {cure}") from None

    def policy(self, name: str) -> Path:
        return self.policies / f"{name}.safetensors"

    def write_policies(self, files: Mapping[str, bytes]) -> None:
        self.policies.mkdir(exist_ok=True)
        for name, content in files.items():
            if not self.policy(name).exists() or self.policy(name).read_bytes() != content:
                write_atomically(self.policy(name), content)
