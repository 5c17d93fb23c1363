"""Saving a run as it goes. Draws are appended in parts, so a save costs the same however long the run has been."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from racefit.files import replacing
from racefit.inference.sampler import State
from racefit.models.race import Floats

SECONDS_BETWEEN_SAVES = 4.0


@dataclass
class Snapshot:
    """All that is needed to carry on and get the draws of an unbroken run."""

    state: State
    draws: list[Floats] = field(default_factory=list)
    """Parts of chain x sweep x member x quantity."""


class Checkpoint:
    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.folder, self.fingerprint = folder, fingerprint
        self._state_file = folder / "state.npz"
        self._files: list[str] = []
        self._saved: list[Floats] = []
        self._last_save = time.monotonic()

    def belongs_to_another_run(self) -> bool:
        if not self._state_file.exists():
            return False
        with np.load(self._state_file) as stored:
            return bool(stored["fingerprint"] != self.fingerprint)

    def load(self) -> Snapshot | None:
        if not self._state_file.exists() or self.belongs_to_another_run():
            return None
        with np.load(self._state_file) as stored:
            state = {name: stored[name] for name in stored.files if name not in ("fingerprint", "parts")}
            self._files = [Path(name).name for name in stored["parts"]]
        self._saved = [np.load(self.folder / name) for name in self._files]
        return Snapshot(state, list(self._saved))

    def save_if_due(self, snapshot: Snapshot) -> None:
        if time.monotonic() - self._last_save >= SECONDS_BETWEEN_SAVES:
            self.save(snapshot)

    def save(self, snapshot: Snapshot) -> None:
        self.folder.mkdir(exist_ok=True)
        if self._saved and not (snapshot.draws and snapshot.draws[0] is self._saved[0]):
            self._files, self._saved = [], []
        if new := snapshot.draws[len(self._saved) :]:
            name = f"draws-{self.fingerprint[:12]}-{int(snapshot.state['done'])}.npy"
            with replacing(self.folder / name) as path, path.open("wb") as file:
                np.save(file, np.concatenate(new, axis=1))
            self._files, self._saved = [*self._files, name], list(snapshot.draws)
        arrays: dict[str, Any] = snapshot.state | {"fingerprint": np.array(self.fingerprint), "parts": np.array(self._files, str)}
        with replacing(self._state_file) as path, path.open("wb") as file:
            np.savez(file, **arrays)
        self._last_save = time.monotonic()

    def remove(self) -> None:
        self._state_file.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
