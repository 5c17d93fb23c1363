"""`check`: how the data were read and what will be estimated, without sampling."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from racefit.data.overview import overview
from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.design.formula import term_name
from racefit.design.listing import coefficient_table
from racefit.model import Model, as_model


@dataclass(frozen=True, repr=False)
class Check:
    design: Design
    trials: Trials

    def to_dict(self) -> dict[str, Any]:
        timed = self.trials.rt[np.isfinite(self.trials.rt)]
        excluded = self.trials.excluded.groupby("reason")["count"].sum()
        return {
            "subjects": len(self.trials.subjects),
            "trials": len(self.trials),
            "excluded": {reason: int(count) for reason, count in excluded.items()},
            "mean_rt": float(timed.mean()) if timed.size else None,
            "rt_unit": self.trials.rt_unit,
            "responses": list(self.trials.responses),
            "coefficients": [coefficient.label for coefficient in self.design.coefficients],
            "population": [coefficient.label for coefficient in self.design.population.means],
        }

    def __repr__(self) -> str:
        design = self.design
        lines = [
            overview(self.trials).text(),
            "",
            f"{design.description.race.title}, with {len(design.coefficients)} coefficients a subject:",
            coefficient_table(design).to_string(index=False),
        ]
        fixed = {name: " ".join(f"{x:g}" for x in value) for name, value in design.description.constants.items()}
        fixed |= {key: f"{value:g}" for key, value in design.description.spec.fixed.items()}
        if fixed:
            lines.append("Fixed: " + ", ".join(f"{name} = {value}" for name, value in fixed.items()))
        if emptied := [f"{term_name(term)} of {name}" for name, p in design.parameters.items() for term in p.emptied]:
            lines.append("Left out, as empty cells leave nothing for them to estimate: " + ", ".join(emptied))
        if design.between and design.population.pooled:
            lines.append("Between subjects: " + ", ".join(variable.name for variable in design.between))
        if not design.population.pooled:
            lines.append("No pooling: the priors apply to each subject's own coefficients.")
        return "\n".join(lines)


def check(model: Model | str | Path, data: Any) -> Check:
    """Read `data` as `fit` would, and say what was found. Raises `InputError` for anything that needs mending."""
    return Check(*as_model(model).read(data))
