"""Reynolds, Kvam, Osth & Heathcote: correlation or unequal variance in lexical decision?"""

import numpy as np
import pandas as pd
from common import Example

import racefit

MODELS = ["independent", "equal-eight-rho", "unequal-one-rho", "equal-one-rho"]
CELLS = ["frequency", "condition"]


def simulated_trials(model, subjects, trials):
    """A stand-in for wagenmakers.csv, from the independent race. The values are ours."""
    values = {"mu[match=yes]": -1.3, "mu[match=no]": -0.3, "sigma[match=yes]": 0.45, "sigma[match=no]": 0.7, "t0": 0.28}
    words = pd.DataFrame({"frequency": ["high", "low", "very_low", "nw_low"], "stim_cat": ["word"] * 3 + ["nonword"]})
    plan = words.merge(pd.DataFrame({"condition": ["speed", "accuracy"] * trials}), how="cross")
    return racefit.simulate(model, values, design=plan, subjects=subjects, sd=0.15).assign(censor=False)


def fast_errors(fit):
    """The 10th percentile of errors minus that of correct responses, under speed emphasis, in seconds."""
    table = fit.statistics(by=CELLS, outcome="accuracy", draws=50).query(
        "condition == 'speed' and statistic == 'rt_q10'"
    )
    times = table.set_index(["outcome", "frequency"])[["observed", "predicted"]]
    return (times.loc["error"] - times.loc["correct"]).reset_index()


def trade_off(fit):
    """The mean absolute posterior correlation between a person's mu and sigma coefficients."""
    draws = fit.idata["posterior"]["individual"].stack(sample=["chain", "draw"])
    draws = draws.sel(coefficient=draws["coefficient"].str.match("mu|sigma"))
    pairs = np.triu_indices(draws.sizes["coefficient"], 1)
    return np.mean([abs(np.corrcoef(person)[pairs]) for person in draws.values])


example = Example(__doc__, "lexical_decision")
models = {name: example.model(name) for name in MODELS[: 3 if example.small else None]}
if example.data:
    data = pd.read_csv(example.data / "wagenmakers.csv")
    data = data[data["id"] <= 3] if example.small else data
else:
    print("No --data: these trials are SIMULATED, and say nothing about the paper.")
    data = simulated_trials(models["independent"], *((3, 60) if example.small else (17, 240)))

fits = {name: example.fit(name, model, data) for name, model in models.items()}
example.compare("comparison", fits)

# Equal variance cannot make errors as fast as they are.
rivals = {name: fits[name] for name in ("independent", "equal-eight-rho")}
example.table("fast-errors", pd.concat([fast_errors(fit).assign(model=name) for name, fit in rivals.items()]))
for name, fit in rivals.items():
    example.figure(name, fit.plot("quantiles", by=CELLS, outcome="accuracy", draws=50))

# What does rho add to unequal variance?
unequal = {name: fits[name] for name in ("independent", "unequal-one-rho")}
gaps = [
    fit.contrast("sigma[match=no] - sigma[match=yes]").assign(model=name, trade_off=trade_off(fit))
    for name, fit in unequal.items()
]
example.table("sigma-gap", pd.concat(gaps)[["model", "median", "q2.5", "q97.5", "trade_off"]])
both = fits["unequal-one-rho"]
example.table("rho", both.cells().query("parameter == 'rho'")[["subject", "median", "q2.5", "q97.5"]])
example.table("rho-information", both.information().query("coefficient == 'rho'"))
example.figure("rho-prior", both.plot("priors", parameters=["rho", "t0"]))

# Can each 34-parameter model mimic the other? The paper simulated 2,400 trials a cell.
study = racefit.crossfit(rivals, trials=None if example.small else 600, **example.study("crossfit"))
example.table("crossfit", study.table)
example.figure("crossfit", study.plot_misfit())
for name in () if example.small else rivals:
    example.figure(f"crossfit-{name}", study.plot_distributions(name))
