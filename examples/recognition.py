"""Reynolds, Kvam, Osth & Heathcote: correlated races for confidence in recognition memory."""

import numpy as np
import pandas as pd
from common import Example

import racefit

TABLE_3 = {
    "low": {"new": 0.799, "weak": 0.808, "strong": 0.839},
    "high": {"new": 0.460, "weak": 0.784, "strong": 0.716},
}
"""How far the mean evidence lies on the correct side of zero."""
KEPT, INDEPENDENT = "equal-rho-by-cell", "unequal-independent"


def true_values(people):
    """Table 2's rho, sigma and thresholds. It lacks mu and t0, so those are ours, scaled to Table 3's means."""
    table = pd.read_csv(example.files / "reynolds_table2.csv")
    values = table.melt(["parameter", "item", "frequency", "accumulator"], people, "subject")
    values["value"] = values["value"].clip(upper=0.997)  # One rho is printed as 1.00.
    cells = values.dropna(subset="item").pivot(index=["subject", "item", "frequency"], columns="parameter")["value"]
    spread = (cells["sigma"] * np.sqrt(2 - 2 * cells["rho"])).groupby("subject").mean()
    rng, rows = np.random.default_rng(1), []
    for subject in people:
        level, ability = rng.normal(-0.6, 0.2), spread[subject] / spread.mean()
        rows.append({"parameter": "t0", "subject": subject, "value": rng.normal(0.39, 0.05)})
        for item, frequency in cells.loc[subject].index:
            cell = {"parameter": "mu", "subject": subject, "item": item, "frequency": frequency}
            half = ability * TABLE_3[frequency][item] * rng.normal(1, 0.1) / 2
            rows += [cell | {"match": "yes", "value": level - half}, cell | {"match": "no", "value": level + half}]
    return pd.concat([values, pd.DataFrame(rows)], ignore_index=True)


def table_1(model, cell, single="1"):
    """The paper's five models, from the one it keeps. `cell` is the design's cells, as a term."""
    unequal = model.update(sigma=f"0 + {cell}:match")
    models = {KEPT: model, INDEPENDENT: unequal.update(rho=0)}
    if not example.small:
        models["unequal-rho-by-cell"] = unequal
        models |= {"unequal-one-rho": unequal.update(rho=single), "equal-one-rho": model.update(rho=single)}
    return models


def rho_recovery(study, by):
    """On rho's own scale, over people and cells. The posterior SD is on the atanh scale."""
    rows = study.estimates.query("level == 'individual' and coefficient.str.startswith('rho')")
    rows = rows.assign(truth=np.tanh(rows["true"]), error=np.tanh(rows["mean"]) - np.tanh(rows["true"]))
    scores = {
        key: {
            "correlation": own["truth"].corr(own["truth"] + own["error"]),
            "bias": own["error"].mean(),
            "rmse": np.sqrt((own["error"] ** 2).mean()),
            "posterior_sd": own["sd"].mean(),
            "coverage": own["true"].between(own["q2.5"], own["q97.5"]).mean(),
        }
        for key, own in rows.groupby(by)
    }
    return pd.DataFrame(scores).T.reset_index(names=by).merge(study.counts)


def mean_rho(fits):
    """Each person's rho, averaged over cells, in each fit."""
    rows = {name: fit.cells().query("parameter == 'rho' and subject != ''") for name, fit in fits.items()}
    return pd.DataFrame({name: own.groupby("subject")["median"].mean() for name, own in rows.items()}).reset_index()


def signal_detection(name, fit):
    table = fit.sdt(signal="old").query("level == 'mean_of_subjects'")
    example.table(f"{name}-sdt", table.drop(columns=["level", "subject"]))
    for kind in ("sdt", "zroc", "balance"):
        example.figure(f"{name}-{kind}", fit.plot(kind))


def real(name, cell, single, widths=None):
    """Table 1's models on a real data set, and threshold variability if `widths` is a formula for it."""
    model, data = example.model(name), pd.read_csv(example.data / f"{name}.csv")
    models = table_1(model, cell, single) | ({"varying-thresholds": model.update(A_d=widths)} if widths else {})
    if example.small:
        data, models = data[data["Subj_idx"].isin(data["Subj_idx"].unique()[::8])], {KEPT: model}
    fits = {key: example.fit(f"{name}-{key}", rival, data) for key, rival in models.items()}
    example.compare(f"{name}-comparison", fits)
    example.table(f"{name}-rho", fits[KEPT].cells().query("parameter == 'rho' and subject == ''"))
    example.figure(f"{name}-ratings", fits[KEPT].plot("quantiles", by=cell.split(":"), draws=50))
    signal_detection(name, fits[KEPT])


example = Example(__doc__, "recognition")

# The paper's own data are not at hand, so these trials are SIMULATED from its estimates, at its size.
people, each = (["p1", "p2", "p10"], 40) if example.small else ([f"p{n}" for n in range(1, 12)], 1120)
items = pd.DataFrame({"item": ["new", "new", "weak", "strong"], "stimulus": ["new", "new", "old", "old"]})
plan = items.merge(pd.DataFrame({"frequency": ["low", "high"] * each}), how="cross")
model, values = example.model("ratcliff"), true_values(people)
data = racefit.simulate(model, values, design=plan)

fits = {name: example.fit(name, rival, data) for name, rival in table_1(model, "item:frequency").items()}
example.compare("simulated-comparison", fits)
rivals = {name: fits[name] for name in (KEPT, INDEPENDENT)}
for name, fit in rivals.items():
    example.figure(f"simulated-{name}", fit.plot("quantiles", by=["item", "frequency"], draws=30))
signal_detection("simulated", fits[KEPT])

# Can the two 29-parameter models mimic each other?
study = racefit.crossfit(rivals, **example.study("crossfit"))
example.table("crossfit", study.table)
example.figure("crossfit", study.plot_misfit())

# How many levels of confidence does it take to recover rho?
study = racefit.recover(model, values, design=plan, levels=3 if example.small else [3, 2, 1], **example.study("levels"))
example.table("levels", rho_recovery(study, "levels"))
example.figure("levels", study.plot("rho"))

# Non-decision time varies over 0.1 s in the data, but not in the fitted model.
study = racefit.recover(model.update(st0=0.1), values, design=plan, fit_with={"no st0": model}, **example.study("st0"))
example.table("ignored-st0", rho_recovery(study, "fitted"))

# Five people's thresholds vary widely from trial to trial, the old accumulator's most. The widths are ours.
lowest = values.query("parameter == 'd1'")
share = lowest["accumulator"].map({"new": 0.3, "old": 0.6})
share = share.where(lowest["subject"].isin(["p4", "p5", "p6", "p8", "p10"]), 0.05)
widths = lowest.assign(parameter="A_d", value=share * (1 - lowest["value"]))
models = {"steady": model, "varying": model.update(A_d="0 + accumulator")}
data = racefit.simulate(models["varying"], pd.concat([values, widths]), design=plan)
fits = {name: example.fit(f"thresholds-{name}", rival, data) for name, rival in models.items()}
example.compare("thresholds-comparison", fits)
example.table("thresholds-rho", mean_rho(fits))
for name, fit in fits.items():
    example.figure(f"thresholds-{name}", fit.plot("zroc", subject="p10"))

if example.data:
    real("kantner2012", "Stimulus", "1", "0 + accumulator")
    real("fallow", "Condition:Stimulus", "0 + Condition")
