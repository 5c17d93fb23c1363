"""Saving a run as it goes. Draws are appended in parts, so a save costs the same however long the run has been."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from time import monotonic
from typing import IO, Any
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

import numpy as np

from racefit.files import replacing
from racefit.inference.sampler import State
from racefit.models.race import Floats

SECONDS_BETWEEN_SAVES = 4.0
STATE = "state.npz"


@dataclass
class Snapshot:
    """All that is needed to carry on and get the draws of an unbroken run."""

    state: State
    draws: list[Floats] = field(default_factory=list)
    """Parts of chain x sweep x member x quantity."""


class DamagedCheckpointError(Exception):
    """A file of the checkpoint is missing, cut short or changed."""


def pack(arrays: Mapping[str, Any], file: IO[bytes]) -> None:
    """As an npz archive, which keeps every array's type and shape, and has checksums."""
    np.savez(file, **arrays, _count=len(arrays))


def unpack(file: Path | IO[bytes]) -> State:
    with ZipFile(file) as archive:
        # Reading a member whole is what checks its checksum.
        members = ((name.removesuffix(".npy"), BytesIO(archive.read(name))) for name in archive.namelist())
        arrays = {name: np.load(member, allow_pickle=False) for name, member in members}
    if arrays.pop("_count", None) != len(arrays):
        raise BadZipFile("the archive is incomplete")
    return arrays


class Checkpoint:
    """`state.npz` names the parts that belong to it and is replaced last, so a save happens whole or not at all."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.folder, self.fingerprint = folder, fingerprint
        self._files: list[str] = []
        self._saved: list[Floats] = []
        self._last_save = monotonic()

    def _read(self, name: str) -> State:
        try:
            return unpack(self.folder / Path(name).name)
        except PermissionError:
            raise
        except (BadZipFile, OSError, EOFError, ValueError, RuntimeError) as error:
            raise DamagedCheckpointError from error

    def _state(self) -> State:
        try:
            return self._read(STATE)
        except DamagedCheckpointError:
            return {}

    def belongs_to_another_run(self) -> bool:
        return str(self._state().get("fingerprint", self.fingerprint)) != self.fingerprint

    def is_within(self, state: State) -> bool:
        """Whether the run that ended in `state` has already done all that is saved here."""
        return not self.belongs_to_another_run() and bool(self._state().get("done", 0) <= state.get("done", 0))

    def load(self) -> Snapshot | None:
        """None if there is nothing of this run. A damaged checkpoint raises `DamagedCheckpointError`."""
        if not (self.folder / STATE).exists():
            return None
        state = self._read(STATE)
        if str(state.pop("fingerprint")) != self.fingerprint:
            return None
        files = state.pop("parts").tolist()
        self._files, self._saved = files, [part for name in files for part in self._read(name).values()]
        return Snapshot(state, list(self._saved))

    def save_if_due(self, snapshot: Snapshot) -> None:
        if monotonic() - self._last_save >= SECONDS_BETWEEN_SAVES:
            self.save(snapshot)

    def _write(self, name: str, arrays: Mapping[str, Any]) -> None:
        with replacing(self.folder / name) as path, path.open("wb") as file:
            pack(arrays, file)

    def save(self, snapshot: Snapshot) -> None:
        self.folder.mkdir(exist_ok=True)
        continues = [id(part) for part in snapshot.draws[: len(self._saved)]] == [id(part) for part in self._saved]
        files, new = (self._files, snapshot.draws[len(self._saved) :]) if continues else ([], snapshot.draws)
        if new:
            files = [*files, f"draws-{uuid4().hex}.npz"]
            self._write(files[-1], {str(number): part for number, part in enumerate(new)})
        self._write(STATE, {**snapshot.state, "fingerprint": self.fingerprint, "parts": np.array(files, str)})
        self._files, self._saved = files, list(snapshot.draws)
        for name in {path.name for path in self.folder.glob("*draws-*")} - set(files):
            (self.folder / name).unlink()
        self._last_save = monotonic()

    def remove(self) -> None:
        (self.folder / STATE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
