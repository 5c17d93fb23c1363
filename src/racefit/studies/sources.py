"""Scenarios from a fit, from given values or from the prior, at any size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from racefit.analysis.planned import between_values, check_cells
from racefit.data.limits import MOST_CONFIDENCE_LEVELS, MOST_ROWS
from racefit.data.trials import Trials
from racefit.design.description import Description
from racefit.design.design import Design, build_design
from racefit.design.parameter import Coefficient
from racefit.design.predictors import Indices
from racefit.errors import InputError, listing, suggest
from racefit.results.result import Result
from racefit.studies.coefficients import own_coefficients, population_means, population_sds
from racefit.studies.plans import Factors, Reader, dealt, new_subjects, whole, with_subjects, with_trials
from racefit.studies.scenario import Scenario
from racefit.studies.values import Given

MOST_DRAWS = 500
CHOICES = {"people": ("same", "new"), "estimate": ("mean", "draw")}


@dataclass(frozen=True, eq=False)
class Source:
    """A model with a `fit`, with `given` values, or with neither: then values come from its priors."""

    description: Description
    fit: Result | None = None
    given: Given | None = None
    design: Any = None
    """Factors to cross, or planned trials. None is the fit's own trials."""
    groups: Factors | None = None
    sd: float | Mapping[str, float] | None = None
    people: str | None = None
    estimate: str = "mean"
    levels: int | None = None
    """Of confidence, where nothing else settles it."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (*choices, None):
                raise InputError(f"{name} cannot be '{value}'. {suggest(str(value), choices)}")
        if self.design is None and self.fit is None:
            raise InputError("A model needs a design to simulate: factors to cross, or a table of planned trials.")
        if self.groups and not isinstance(self.design, Mapping):
            raise InputError("groups go with a design of crossed factors. In a table of trials, a group is a column.")
        if self.fit and (self.given or self.sd is not None):
            raise InputError("A fit brings its own values and SDs. To choose them, simulate from its model instead.")
        if self.estimate == "draw" and not self.fit:
            raise InputError("Only a fit has posterior draws to choose from.")
        if self.people == "same" and not self.known_subjects:
            raise InputError("Only a fit, or a table of values by subject, has people who can be the same.")
        if self.people == "new" and not self.has_population:
            raise InputError("There is no population to draw new people from, only each subject's own values.")

    @property
    def known_subjects(self) -> tuple[str, ...]:
        return self.fit.design.subjects if self.fit else tuple(self.given.people if self.given else ())

    @property
    def has_population(self) -> bool:
        return self.fit.design.population.pooled if self.fit else not self.given or bool(self.given.typical)

    def scenario(
        self, subjects: int | None = None, trials: int | None = None, rivals: Sequence[Description] = ()
    ) -> Scenario:
        """With `subjects` in all and `trials` a cell. The trials also carry the predictors of the `rivals`."""
        trials = None if trials is None else whole("trials", trials, MOST_ROWS)
        known, wants_others = self.known_subjects, subjects is not None or self.sd is not None
        same = self.people == "same" or (
            self.people is None and bool(known) and not (wants_others and self.has_population)
        )
        if same and self.sd is not None:
            raise InputError("sd is for drawing new people, but these subjects have values of their own.")
        planned, names = self._planned(subjects, trials, Reader(self.description, rivals), same)
        if same and (strangers := [name for name in dict.fromkeys(names) if name not in known]):
            raise InputError(
                f"The design has subjects whose values are not known: {listing(strangers)}. Ask for new people."
            )
        if self.fit:
            return self._from_fit(self.fit, planned, names if same else None)
        planned = replace(planned, confidence_levels=self._confidence_levels(planned))
        design = build_design(self.description, planned)
        if design.is_on("guess") and np.isinf(design.window(planned.deadline)[1]).any():
            raise InputError("Simulated guesses need a range of times. Give [data] rt_range or a deadline.")
        if not self.given:
            return Scenario(design, planned)
        if same:
            return Scenario(design, planned, individuals=own_coefficients(design, self.given, names)[None])
        design = _with_population(design)
        pairs = len(design.coefficients) * (len(design.coefficients) - 1) // 2 * (design.population.lkj is not None)
        population = [population_means(design, self.given), population_sds(design, self.sd or 0.0), np.zeros(pairs)]
        return Scenario(design, planned, populations=np.concatenate(population)[None])

    def _planned(self, subjects: int | None, each: int | None, reader: Reader, same: bool) -> tuple[Trials, list[str]]:
        """The trials, and for each of their subjects the name under which a known person's values are found."""
        fit, known = self.fit, self.known_subjects
        reader = replace(reader, responses=fit.trials.responses if fit else None)
        if isinstance(self.design, Mapping):
            if each is None:
                raise InputError("A design of crossed factors needs trials: how many each subject has in each cell.")
            if same and fit and self.groups:
                raise InputError("A fit's own people keep their groups. Leave out groups, or ask for new people.")
            if same or (fit and not self.groups) or (known and subjects is None):
                groups = dealt(self.groups, known) if self.groups else _groups_of(fit.design) if fit else {}
                planned = reader.crossed(self.design, groups, known, each)
            else:
                labels, subjects = new_subjects(1 if subjects is None else subjects), None
                planned = reader.crossed(self.design, dealt(self.groups or {}, labels), labels, each)
        else:
            own = fit.trials if fit and self.design is None else self.design
            planned = reader.completed(own) if isinstance(own, Trials) else reader.table(own, known)
            planned = planned if each is None else with_trials(planned, each)
        if subjects is None:
            return planned, list(planned.subjects)
        copies, originals = with_subjects(planned, new_subjects(subjects))
        return copies, [planned.subjects[at] for at in originals]

    def _confidence_levels(self, planned: Trials) -> tuple[str, ...]:
        if not self.description.needs.confidence:
            if self.levels is not None:
                raise InputError(f"The model '{self.description.race.name}' has no levels of confidence here.")
            return ()
        thresholds = len(self.description.constants.get("d", ())) or (self.given.thresholds if self.given else 0)
        asked = None if self.levels is None else whole("levels", self.levels, MOST_CONFIDENCE_LEVELS, least=2)
        counts = {count for count in (len(planned.confidence_levels), thresholds and thresholds + 1, asked) if count}
        if not counts:
            raise InputError(
                'The number of confidence levels is not known. Give thresholds, such as "d": [0.4, 0.7] for three '
                "levels, or list [data] confidence_levels."
            )
        if len(counts) > 1:
            raise InputError(
                f"The number of confidence levels is given as {listing(sorted(counts))}. Make the model and its "
                "thresholds agree: there is one threshold fewer than there are levels."
            )
        return planned.confidence_levels or new_subjects(counts.pop())

    def _from_fit(self, fit: Result, planned: Trials, names: list[str] | None) -> Scenario:
        planned = replace(planned, confidence_levels=fit.trials.confidence_levels, rt_unit=fit.trials.rt_unit)
        design = _moved(fit.design, planned)
        draws = fit.population if names is None else fit.individual
        chosen = draws.mean(axis=0)[None] if self.estimate == "mean" else draws[:: -(-len(draws) // MOST_DRAWS)]
        if names is None:
            return Scenario(design, planned, populations=chosen)
        position = {subject: at for at, subject in enumerate(fit.design.subjects)}
        who: Indices = np.array([position[name] for name in names])
        for variable, values in design.between.items():
            if not np.allclose(values, fit.design.between[variable][who]):
                raise InputError(
                    f"The design gives the fit's own people another '{variable.name}'. Ask for new people."
                )
        return Scenario(design, planned, individuals=chosen[:, who])


def _groups_of(design: Design) -> dict[str, list[Any]]:
    return {
        variable.column: list(values) if variable.is_covariate else [design.levels[variable][at] for at in values]
        for variable, values in design.between.items()
    }


def _with_population(design: Design) -> Design:
    """Given values describe a population even where the model would fit none."""
    if design.population.pooled:
        return design
    families = {c.family: Coefficient(c.family, c.parameter, "sd", c.family, c.scale) for c in design.coefficients}
    return replace(design, population=replace(design.population, pooled=True, sds=tuple(families.values())))


def _moved(design: Design, planned: Trials) -> Design:
    """A fitted design, with its coding unchanged, for other trials and subjects."""
    conditions = design.conditions(planned)
    check_cells(design, conditions)
    between = between_values(design, planned, conditions)
    population = design.people(between, len(planned.subjects))
    return replace(design, subjects=planned.subjects, between=between, population=population)
