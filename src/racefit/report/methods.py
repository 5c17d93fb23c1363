"""A methods paragraph for a fit, with its references, ready to adapt."""

from collections import defaultdict
from importlib.metadata import version

import numpy as np

from racefit.analysis.predictions import is_screened
from racefit.data.trials import MISSED
from racefit.design.design import Design
from racefit.design.formula import term_name
from racefit.design.listing import coefficient_table
from racefit.errors import counted
from racefit.inference.accuracy import EXACT
from racefit.models.race import Parameter
from racefit.results.result import Result

LINKS = {"log": "log", "logit": "logit", "atanh": "Fisher z", "ordered": "ordered logit", "identity": "natural"}
REFERENCES = {
    "Neal, 2011": "Neal, R. M. (2011). MCMC using Hamiltonian dynamics. In S. Brooks, A. Gelman, G. L. Jones, & "
    "X.-L. Meng (Eds.), Handbook of Markov chain Monte Carlo (pp. 113–162). Chapman & Hall/CRC.",
    "Turner et al., 2013": "Turner, B. M., Sederberg, P. B., Brown, S. D., & Steyvers, M. (2013). A method for "
    "efficiently sampling from distributions with correlated dimensions. Psychological Methods, 18, 368–384.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: An improved R̂ for assessing convergence of MCMC. "
    "Bayesian Analysis, 16, 667–718.",
    "Lewandowski et al., 2009": "Lewandowski, D., Kurowicka, D., & Joe, H. (2009). Generating random correlation "
    "matrices based on vines and extended onion method. Journal of Multivariate Analysis, 100, 1989–2001.",
    "Gelman et al., 1996": "Gelman, A., Meng, X.-L., & Stern, H. (1996). Posterior predictive assessment of model "
    "fitness via realized discrepancies. Statistica Sinica, 6, 733–760.",
}
PRIORS_ON = {"prior": "population means", "prior on SD": "population SDs"}
SAMPLERS = {
    "hmc": ("Hamiltonian Monte Carlo (Neal, 2011)", "chain"),
    "de": ("differential-evolution MCMC (Turner et al., 2013)", "ensemble"),
}


def joined(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def plain_description(parameter: Parameter) -> str:
    """Without any aside in brackets."""
    return parameter.description.partition(" (")[0]


def _citation(reference: str) -> str:
    """`Brown & Heathcote, 2008` from a reference in APA style; any other as it is."""
    authors, bracket, rest = reference.partition(" (")
    names = [name.removeprefix("& ") for name in authors.split(", ")[::2]]
    if not (bracket and rest[:4].isdigit()):
        return reference
    return f"{names[0] + ' et al.' if len(names) > 2 else ' & '.join(names)}, {rest[:4]}"


def _data(result: Result) -> list[str]:
    design, trials = result.design, result.trials
    race, settings = design.description.race, design.description.spec.data
    cited = "; ".join(map(_citation, race.references))
    size = f"{counted(len(trials), 'trial')} from {counted(len(trials.subjects), 'participant')}"
    action = f"examined the priors of this model for {size}" if result.run.settings.prior_only else f"fitted {size}"
    lines = [
        f"We {action} with racefit {version('racefit')}, using the {race.title[:1].lower()}{race.title[1:]}"
        + f" ({cited})" * bool(cited)
        + "."
    ]
    if race.untruncated:
        lines.append(f"Drift rates were {'' if design.process.truncated else 'not '}truncated at zero.")
    if trials.rt_range:
        low, high = trials.rt_range
        kept = f"from {low:g} to {high:g} s" if np.isfinite(high) else f"from {low:g} s up"
        corrected = "corrected" if settings.correct_truncation else "not corrected"
        lines.append(f"Times {kept} were kept, and the likelihood was {corrected} for this truncation.")
    if is_screened(design):
        lines.append(
            "Each participant's times were screened with far-out fences: on 1/RT for anticipations, "
            "and on log RT for pauses."
        )
    if len(lost := trials.excluded.groupby("reason")["count"].sum()):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in lost.items())
        lines.append(f"We left out {counted(int(lost.sum()), 'row')} of the data ({reasons}).")
    if missed := int((trials.response == MISSED).sum()):
        lines.append(f"Trials without a response by the deadline ({missed:,}) were treated as censored.")
    return lines


def _model(design: Design) -> list[str]:
    description, population = design.description, design.population
    clauses = []
    for name, own in design.parameters.items():
        terms = [term_name(term).replace(":", " × ") for term in description.formulas[name] if term]
        varied = f"varied with {joined(terms)}" if terms else "was the same in all conditions"
        clauses.append(f"{name} ({plain_description(own.parameter)}; {LINKS[own.link]} scale) {varied}")
    lines = [f"Of the parameters, {'; '.join(clauses)}."]
    fixed = [f"{name} = {', '.join(f'{x:g}' for x in value)}" for name, value in description.constants.items()]
    if fixed := fixed + [f"{name} = {value:g}" for name, value in description.spec.fixed.items()]:
        lines.append(f"We fixed {joined(fixed)}.")
    each = f"Each participant had {counted(len(design.coefficients), 'coefficient')}"
    if not population.pooled:
        return [*lines, f"{each}, estimated without pooling."]
    shape = "independent normal distributions"
    if population.positive.any():
        shape += ", truncated at zero for positive parameters"
    if population.lkj is not None:
        prior = f"an LKJ({population.lkj:g}) prior on its correlations (Lewandowski et al., 2009)"
        shape = f"a multivariate normal distribution, with {prior}"
    by = description.spec.population.sd_by
    return [*lines, f"{each}, drawn from {shape}." + f" Their SDs differed by {by}." * bool(by)]


def _priors(design: Design) -> str:
    """Coefficients are named one by one only where their parameter's priors differ."""
    table, means = coefficient_table(design), design.population.means
    kinds = {"prior": [f"effects on {c.parameter}" if c.kind == "effect" else c.parameter for c in means]}
    if design.population.pooled:
        kinds["prior on SD"] = [c.parameter for c in means]
    sentences = []
    for column, names in kinds.items():
        alike, users = table[column].groupby(names).transform("nunique") == 1, defaultdict(list)
        for prior, name, label, shared in zip(table[column], names, table["coefficient"], alike, strict=True):
            users[prior].append(name if shared else label)
        what = PRIORS_ON[column] if design.population.pooled else "coefficients"
        listed = "; ".join(f"{prior} for {joined(list(dict.fromkeys(own)))}" for prior, own in users.items())
        sentences.append(f"Priors on the {what} were {listed}.")
    return " ".join(sentences + ["Priors on slopes are per SD of their covariate."] * bool(design.standards))


def _sampling(result: Result, simulated: int) -> list[str]:
    run = result.run
    chains, draws, _ = run.draws.shape
    if run.settings.prior_only:
        return [f"We drew {chains * draws:,} samples from the priors, and simulated {simulated} data sets from them."]
    (sampler, chain), (ess, _, r_hat) = SAMPLERS[run.settings.sampler], run.diagnostics
    lines = [
        f"We sampled the posterior by {sampler}, keeping {draws:,} draws from each of {counted(chains, chain)} after "
        f"warm-up (seed {run.settings.seed}). The smallest bulk effective sample size was {ess.min():.0f} and the "
        f"largest R̂ {r_hat.max():.3f} (Vehtari et al., 2021)"
        + ", which falls short of convergence" * (not result.converged)
        + "."
    ]
    count, error = int(run.state["count"]), float(run.state["error"])
    if error:
        group = "stretch of a cell's trials was" if run.state["cuts"].size else "cell's trials were"
        nodes = f"each {group} compressed to at most {count} weighted response times"
        lines.append(
            f"For speed, {'integrals used a coarser rule' if count == EXACT else nodes}. Over posterior draws, the "
            f"total log likelihood differed from the exact one by a constant and an error with an SD of {error:.2g}."
        )
    return [
        *lines,
        f"We checked the fit against {simulated} data sets simulated from the posterior (Gelman et al., 1996).",
    ]


def methods(result: Result, simulated: int) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    text = " ".join([*_data(result), *_model(result.design), _priors(result.design), *_sampling(result, simulated)])
    cited = [reference for citation, reference in REFERENCES.items() if citation in text]
    return text, sorted({*result.design.description.race.references, *cited})
