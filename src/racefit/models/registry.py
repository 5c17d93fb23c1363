"""The built-in races, by name."""

from racefit.models.lba import LBA
from racefit.models.lnr import LNR
from racefit.models.race import Race

RACES: dict[str, Race] = {race.name: race for race in (LBA, LNR)}
