"""A design's coefficients and priors, as a table to print."""

import pandas as pd

from racefit.design.design import Design


def coefficient_table(design: Design) -> pd.DataFrame:
    """One row for each population mean: its link, its prior, and the prior on the SD between the people it concerns."""
    population = design.population
    rows = []
    for column, (coefficient, prior) in enumerate(zip(population.means, population.mean_priors, strict=True)):
        row = {
            "coefficient": coefficient.label,
            "link": design.parameters[coefficient.parameter].link,
            "prior": str(prior),
        }
        if population.pooled:
            reached = population.sd_index[population.mean_matrix[..., column] != 0]
            row["prior on SD"] = ", ".join(sorted({str(population.sd_priors[sd]) for sd in set(reached)}))
        rows.append(row)
    return pd.DataFrame(rows)
