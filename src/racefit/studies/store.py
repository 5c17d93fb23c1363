"""A study's folder, which keeps each replicate as it finishes so that the study can resume."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from racefit.errors import InputError
from racefit.files import replacing
from racefit.results.folder import CHECKPOINT, FIT, refusal
from racefit.studies.jobs import Job, Replicate

REPLICATES = ".replicates"
MANIFEST = "study.json"


def refuse_a_fits_folder(folder: Path) -> None:
    if (folder / FIT).exists() or (folder / CHECKPOINT).exists():
        raise InputError(f"{folder} holds a fit, which has a report of its own. Give the study another folder.")


class Store:
    """Use it while the folder is locked."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._place = folder, folder / REPLICATES

    def claim(self, jobs: Sequence[Job], outputs: Collection[str], overwrite: bool) -> None:
        """The folder may hold this study, or a larger or smaller version of it. Anything else needs `overwrite`."""
        manifest, wanted = self._place / MANIFEST, {job.identity for job in jobs}
        earlier = json.loads(manifest.read_text("utf-8")) if manifest.exists() else {"jobs": [], "outputs": []}
        had, ours = set(earlier["jobs"]), {Path(name).name for name in earlier["outputs"]}
        same = had <= wanted or wanted <= had
        if not overwrite:
            if not same and any(self._place.glob("*-*.json")):
                raise refusal(self.folder, "a study of another model, other values or other settings")
            if foreign := [name for name in outputs if name not in ours and (self.folder / name).exists()]:
                raise refusal(self.folder, f"a {foreign[0]} that belongs to no study")
        if not same:
            for path in (*self._place.glob("*-*.json"), *(self.folder / name for name in ours)):
                path.unlink(missing_ok=True)
        self._place.mkdir(exist_ok=True)
        self._write(manifest, {"jobs": sorted(wanted | had if same else wanted), "outputs": sorted(outputs)})

    def clear(self, outputs: Collection[str]) -> None:
        """No table or figure of an earlier version of the study outlives it."""
        for name in outputs:
            (self.folder / name).unlink(missing_ok=True)

    def _path(self, job: Job, run: int) -> Path:
        return self._place / f"{job.identity}-{run}.json"

    def _write(self, path: Path, contents: object) -> None:
        with replacing(path) as partial:
            partial.write_text(json.dumps(contents), "utf-8")

    def load(self, job: Job, run: int) -> Replicate | None:
        try:
            return json.loads(self._path(job, run).read_text("utf-8"))  # type: ignore[no-any-return]
        except (FileNotFoundError, ValueError):
            return None

    def save(self, job: Job, run: int, replicate: Replicate) -> None:
        self._write(self._path(job, run), replicate)
