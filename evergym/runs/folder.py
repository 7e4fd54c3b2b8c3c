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

from evergym.core.config_files import read_toml
from evergym.core.errors import EvergymError
from evergym.core.files import FORMAT, check_format, pack, unpack, write_atomically, writing
from evergym.runs.config import RunConfig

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

    def check_unused(self) -> None:
        if self.config.exists() and self.manifest.exists():
            raise EvergymError(
                f"{self.path} already holds a run; resume it, or choose another folder"
            )
        ours = (
            self.config,
            self.checkpoint,
            self.previous,
            self.metrics,
            self.summary,
            self.report,
            self.policies,
            self.tensorboard,
        )
        taken = [path for path in ours if path.exists()]
        # A manifest alone is ours if a run was killed as it began.
        if self.manifest.exists() and b'"evergym"' not in self.manifest.read_bytes():
            taken.append(self.manifest)
        if taken:
            raise EvergymError(f"{self.path} already holds {taken[0].name}; choose another folder")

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

    def create(self, config: bytes) -> None:
        self.check_unused()
        versions = {name: metadata.version(name) for name in _RECORDED_PACKAGES}
        write_json(
            self.manifest, {"format": FORMAT, "python": platform.python_version(), **versions}
        )
        self.write_config(config)

    def write_config(self, config: bytes) -> None:
        write_atomically(self.config, config)

    def read_config(self) -> RunConfig:
        if not (self.manifest.is_file() and self.config.is_file()):
            raise EvergymError(f"{self.path} holds no run")
        check_format(read_json(self.manifest).get("format"), self.path)
        return RunConfig(**read_toml(self.config))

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
        with writing(self.metrics), self.metrics.open("ab") as file:
            file.truncate(min(logged, file.tell()))
            file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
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


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(data, indent=1).encode() + b"\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise EvergymError(f"{path} is damaged: {error}") from None
