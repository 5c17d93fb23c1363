"""The model that is fitted to simulated trials, perhaps after their confidence levels are merged."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from racefit.data.trials import Trials
from racefit.design.description import Description, describe, owner
from racefit.design.design import Design, build_design
from racefit.design.predictors import Indices
from racefit.errors import InputError
from racefit.studies.plans import whole
from racefit.studies.scenario import Scenario

ONLY_FOR_READING = {"screen", "sheet", "keep", "drop", "rt_unit", "responses"}
"""Keys of [data] that simulated trials have no use for."""


def merged_levels(count: int, into: int) -> Indices:
    """Each level's new number. The new levels are as equal as can be, with the lower ones the larger."""
    return np.arange(count) * into // count + 1


@dataclass(frozen=True, eq=False)
class Refit:
    description: Description
    merging: Indices
    """The fitted level of confidence for each simulated one."""

    @classmethod
    def of(cls, description: Description, scenario: Scenario, levels: int | None = None) -> Self:
        """`description`, with the scenario's limits on time, no screening, and thresholds for `levels` alone."""
        own, shared = description.spec.data, scenario.design.description.spec.data
        for key in own.model_dump(exclude_defaults=True, exclude={*ONLY_FOR_READING, "correct_truncation"}):
            if getattr(own, key) != getattr(shared, key):
                raise InputError(f"The simulated and the fitted model differ in [data] {key}. Give both the same.")
        data = shared.model_copy(update={"screen": False, "correct_truncation": own.correct_truncation})
        description = describe(description.spec.model_copy(update={"data": data}), description.race)
        count = max(len(scenario.trials.confidence_levels), 1)
        into = count if levels is None else whole("levels of confidence", levels, count)
        refit = cls(description, merged_levels(count, into if description.needs.confidence else 1))
        if description.needs.confidence and (into < count or into == 1):
            refit = replace(refit, description=refit._with_fewer_thresholds())
        refit.design(scenario.trials)
        return refit

    @property
    def kept_thresholds(self) -> Indices:
        """Those of the simulated thresholds that still part two levels. The lowest is next to the surest level."""
        return np.flatnonzero(np.diff(self.merging)[::-1])

    def _with_fewer_thresholds(self) -> Description:
        spec, kept = self.description.spec, self.kept_thresholds
        parameters = dict(spec.parameters)
        if not kept.size:
            parameters = {name: value for name, value in parameters.items() if name not in ("d", "A_d")}
        elif len(fixed := self.description.constants.get("d", np.zeros(0))) == len(self.merging) - 1:
            parameters["d"] = fixed[kept].tolist()
        # A prior for one threshold is on its ratio to the next, which merging changes.
        gone = r"d\d+" if kept.size else r"d\d*|A_d"
        priors = {key: prior for key, prior in spec.priors.items() if not re.fullmatch(gone, owner(key))}
        fixed_cells = {key: value for key, value in spec.fixed.items() if not re.fullmatch(gone, owner(key))}
        changes = {"parameters": parameters, "priors": priors, "fixed": fixed_cells}
        return describe(spec.model_copy(update=changes), self.description.race)

    def design(self, simulated: Trials) -> tuple[Design, Trials]:
        levels = simulated.confidence_levels
        names = ["+".join(np.array(levels)[self.merging == new]) for new in np.unique(self.merging)] if levels else []
        trials = simulated
        if len(names) < len(levels):
            merged = tuple(names) if len(names) > 1 else ()
            trials = replace(simulated, confidence=self.merging[simulated.confidence - 1], confidence_levels=merged)
        return build_design(self.description, trials), trials
