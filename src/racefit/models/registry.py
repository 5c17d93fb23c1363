"""The built-in races, by name."""

from racefit.models.clba import CLBA
from racefit.models.clnr import CLNR
from racefit.models.cmtlba import CMTLBA
from racefit.models.lba import LBA
from racefit.models.lnr import LNR
from racefit.models.mtlba import MTLBA
from racefit.models.mtlnr import MTLNR
from racefit.models.race import Race
from racefit.models.rdm import RDM

RACES: dict[str, Race] = {race.name: race for race in (LBA, LNR, RDM, CLNR, MTLNR, CLBA, MTLBA, CMTLBA)}
