"""Innes & Kuhne: an LBA analysis of multiple object tracking, on data SIMULATED to their design."""

import numpy as np
import pandas as pd
from common import Example

import racefit

LOADS = [0, 1, 4]


def simulated_trials(raaf, students):
    """30 trials a load, each with five of its ten dots probed. A trial's first decision is slower."""
    levels = {"subject": range(1, raaf + students + 1), "load": LOADS, "trial": range(30), "probe": range(1, 6)}
    plan = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    dots = np.random.default_rng(1).random((len(plan) // 5, 10)).argsort()[:, :5].ravel()
    plan["stimulus"] = np.where(dots < plan["load"], "target", "nontarget")
    plan["group"] = np.where(plan["subject"] <= raaf, "raaf", "student")
    plan["first"] = np.where(plan["probe"] == 1, "yes", "no")
    truth = racefit.Model("lba", v="group * load * match", B="group * load * accumulator", t0="first")
    spread = {"v": 0.3, "B": 0.15, "A": 0.25, "t0": 0.2}
    trials = racefit.simulate(truth, example.files / "values.toml", design=plan, sd=spread)
    return plan.drop(columns="first").assign(response=trials["response"].to_numpy(), rt=trials["rt"].to_numpy())


def behaviour(trials):
    kept = trials.query("probe > 1 and rt <= 2").eval("accuracy = response == stimulus")
    print(f"Kept {len(kept):,} decisions: {kept['accuracy'].mean():.1%} correct, mean RT {kept['rt'].mean():.3f} s.")
    tests = {}
    for value in ("rt", "accuracy"):
        anova = racefit.anova(kept, value, subject="subject", factors=["load", "group"])
        example.table(f"anova-{value}", anova.models.reset_index()[["model", "log_bf", "posterior"]])
        example.figure(f"means-{value}", racefit.plot_means(anova))
        asked = {f"load {a} - {b}": {"factor": "load", "levels": [a, b]} for a, b in ((0, 1), (1, 4))}
        asked |= {f"raaf - student, load {load}": {"factor": "group", "keep": {"load": [load]}} for load in LOADS}
        tests |= {(value, name): racefit.ttest(kept, value, subject="subject", **how) for name, how in asked.items()}
    table = pd.concat({key: test.table for key, test in tests.items()}, names=["value", "difference of"])
    example.table("t-tests", table.reset_index([0, 1]))


def caution(fit, group):
    """Each person's posterior mean of B + A/2. The positive-normal population is on the natural scale."""
    means = fit.summary().query("level == 'individual'").pivot(index="subject", columns="coefficient", values="mean")
    return means.filter(like="B[").add(means["A"] / 2, axis=0).assign(group=group)


example = Example(__doc__, "tracking")
trials = simulated_trials(*((4, 4) if example.small else (39, 89)))
behaviour(trials)

# As in the paper, each group is fitted alone.
names, chosen = ["v-and-b"] if example.small else ["v-and-b", "v-only", "b-only"], {}
for group, own in trials.groupby("group"):
    fits = {name: example.fit(f"{group}-{name}", example.model(name), own) for name in names}
    example.compare(f"{group}-comparison", fits)
    example.table(f"{group}-misfits", pd.DataFrame([{name: len(fit.misfits(50)) for name, fit in fits.items()}]))
    for name, fit in fits.items():
        example.figure(f"{group}-{name}-means", fit.plot("means", by=["load", "stimulus"], draws=100))
    fit = chosen[group] = fits["v-and-b"]
    example.figure(f"{group}-fastest", fit.plot("fastest", by="load", draws=100))
    example.figure(f"{group}-people", fit.plot("people", by="load", draws=100))

cautions = pd.concat([caution(fit, group) for group, fit in chosen.items()])
example.table("caution", cautions.groupby("group").mean().T.reset_index())
medians = {group: fit.cells().query("subject == ''").assign(group=group) for group, fit in chosen.items()}
example.table("groups-apart", pd.concat(medians).drop(columns="subject"))

# Both groups in one model: the differences have a posterior of their own.
joint = example.fit("joint", example.model("joint"), trials)
versus = "({0})[group=raaf] - ({0})[group=student]".format
contrasts = [
    joint.contrast(versus("caution[accumulator=nontarget]"), by="load"),
    joint.contrast(versus("caution[accumulator=target]"), by="load"),
    joint.contrast(versus("v[match=yes]"), by="load"),
    joint.contrast(versus("t0")),
]
example.table("joint-contrasts", pd.concat(contrasts).drop(columns="person"))
example.figure("joint-parameters", joint.plot("parameters"))
example.figure("joint-fastest", joint.plot("fastest", by=["load", "group"], draws=100))

# The paper's sampler, on the smaller group, for a little longer than it ran. Draws count every member of an ensemble.
if not example.small:
    raaf = trials.query("group == 'raaf'")
    fits = {n: example.fit(f"raaf-{n}-de", example.model(n), raaf, sampler="de", max_draws=1600) for n in names}
    example.compare("raaf-de-comparison", fits)
    samplers = {"hmc": chosen["raaf"], "de": fits["v-and-b"]}
    means = [fit.summary().query("level == 'group_mean'").assign(sampler=name) for name, fit in samplers.items()]
    example.table("samplers", pd.concat(means).sort_values("coefficient").drop(columns=["level", "subject"]))
