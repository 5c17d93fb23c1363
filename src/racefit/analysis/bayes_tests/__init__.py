"""Default Bayes factors for t-tests and ANOVAs, from trials or from cell means."""

from racefit.analysis.bayes_tests.anovas import Anova, anova
from racefit.analysis.bayes_tests.t_tests import TTest, ttest

__all__ = ["Anova", "TTest", "anova", "ttest"]
