# Times an installed EMC2 on workload F or W, on one core, with its default sampler and stopping rule.
#     Rscript benchmarks/emc2.R F forstmann.csv summary.csv
# The models are those of workloads/forstmann.toml and workloads/wagenmakers.toml. EMC2 differs in that it floors
# response times to 1/60 s, keeps t0 above 0.05 s and floors each trial's likelihood at 1e-10.
# Needs the R packages EMC2 and posterior. Saves EMC2's state beside the summary as it goes.

suppressPackageStartupMessages(library(EMC2))

# `prior` holds the mean and SD of the normal prior on each parameter's population means.
# `spread` holds the degrees of freedom and scale of the half-t prior on every population SD.
# `names` gives racefit's name for each of EMC2's parameters and factors.
WORKLOADS <- list(
  F = list(
    trials = function(raw) raw[c("subjects", "E", "S", "R", "rt")],
    model = LBA,
    formula = list(v ~ 0 + lM, B ~ 0 + E, A ~ 1, t0 ~ 1, sv ~ 1),
    constants = c(sv = log(1)),
    prior = list(v = c(2, 2), B = c(0, 1), A = c(0, 1), t0 = c(0, 1)),
    spread = c(2, 0.3),
    names = c(v = "v", B = "B", A = "A", t0 = "t0", E = "E", lM = "match")
  ),
  W = list(
    trials = function(raw) {
      with(raw[raw$censor == "False", ], data.frame(subjects = id, condition, frequency, S = stim_cat, R = response, rt))
    },
    model = LNR,
    formula = list(m ~ 0 + condition:frequency:lM, s ~ 0 + condition:S:lM, t0 ~ 1),
    constants = NULL,
    # The workload leaves its priors to racefit's defaults, which these repeat.
    prior = list(m = c(0, 1.5), s = c(-0.5, 1), t0 = c(-1.3, 1)),
    spread = c(4, 0.5),
    names = c(m = "mu", s = "sigma", t0 = "t0", condition = "condition", frequency = "frequency", S = "stim_cat",
              lM = "match")
  )
)

parameter_of <- function(coefficient) sub("_.*", "", coefficient)

set_up <- function(workload, path) {
  trials <- workload$trials(read.csv(path, colClasses = "character"))
  trials[] <- Map(function(column, name) if (name == "rt") as.numeric(column) else factor(column), trials, names(trials))
  is_match <- function(d) factor(ifelse(d$S == d$lR, "yes", "no"), levels = c("no", "yes"))
  plan <- design(data = trials, model = workload$model, formula = workload$formula, constants = workload$constants,
                 matchfun = is_match, report_p_vector = FALSE)
  coefficients <- names(sampled_pars(plan))
  normal <- sapply(coefficients, function(name) workload$prior[[parameter_of(name)]])
  priors <- prior(plan, type = "diagonal", mu_mean = normal[1, ], mu_sd = normal[2, ],
                  v = workload$spread[1], A = workload$spread[2])
  # make_emc takes its type from the prior, which calls itself "standard": par_groups keeps the covariance diagonal.
  make_emc(trials, plan, prior_list = priors, par_groups = seq_along(coefficients))
}

# "s_conditionspeed:Sword:lMyes" becomes "sigma[condition=speed,stim_cat=word,match=yes]".
racefit_label <- function(coefficient, workload) {
  parameter <- parameter_of(coefficient)
  if (parameter == coefficient) return(workload$names[[parameter]])
  formula <- Find(function(f) f[[2]] == parameter, workload$formula)
  factors <- all.vars(formula[[3]])
  levels <- substring(strsplit(sub("^[^_]*_", "", coefficient), ":")[[1]], nchar(factors) + 1)
  sprintf("%s[%s]", workload$names[[parameter]], paste0(workload$names[factors], "=", levels, collapse = ","))
}

summarise <- function(emc, workload) {
  chains <- function(selection) get_pars(emc, selection, return_mcmc = FALSE)
  means <- chains("mu")
  variances <- chains("sigma2")
  people <- chains("alpha")
  rows <- function(level, subject, chains, pick) {
    do.call(rbind, lapply(rownames(means[[1]]), function(name) {
      draws <- sapply(chains, pick, name)
      data.frame(level, subject, coefficient = racefit_label(name, workload), mean = mean(draws), sd = sd(draws),
                 ess_bulk = posterior::ess_bulk(draws), r_hat = posterior::rhat(draws))
    }))
  }
  rbind(
    rows("group_mean", "", means, function(x, name) x[name, ]),
    rows("group_sd", "", variances, function(x, name) sqrt(x[name, ])),
    do.call(rbind, lapply(colnames(people[[1]]), function(subject) {
      rows("individual", subject, people, function(x, name) x[name, subject, ])
    }))
  )
}

main <- function(arguments) {
  if (length(arguments) != 3 || !arguments[1] %in% names(WORKLOADS)) stop("usage: emc2.R F|W DATA.csv SUMMARY.csv")
  workload <- WORKLOADS[[arguments[1]]]
  set.seed(1)
  emc <- fit(set_up(workload, arguments[2]), cores_for_chains = 1, fileName = paste0(arguments[3], ".RData"))
  seconds <- sum(proc.time()[c("user.self", "sys.self", "user.child", "sys.child")], na.rm = TRUE)
  summary <- summarise(emc, workload)
  write.csv(summary, arguments[3], row.names = FALSE)
  cat(sprintf("EMC2 %s: %.0f CPU s, smallest bulk ESS %.0f\n", packageVersion("EMC2"), seconds, min(summary$ess_bulk)))
}

if (sys.nframe() == 0) main(commandArgs(trailingOnly = TRUE))
