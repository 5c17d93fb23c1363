"""The correlated multiple-threshold LBA: the correlated LBA, with confidence from the loser's evidence."""

from dataclasses import replace

from racefit.models.clba import CLBA
from racefit.models.confidence import THRESHOLDS
from racefit.models.mtlba import MTLBA

CMTLBA = replace(
    CLBA,
    name="cmtlba",
    title="Correlated multiple-threshold linear ballistic accumulator",
    parameters=(*CLBA.parameters, THRESHOLDS),
    confidence=True,
    references=MTLBA.references,
)
