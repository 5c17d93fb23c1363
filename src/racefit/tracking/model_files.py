"""Model files for the exported tables. A factor is left out of the formulas if the data have only one level of it."""

DECISIONS = """\
# Innes and Kuhne's LBA, in which load changes both rates and thresholds.
# racefit fit decisions.toml decisions.csv -o decisions-fit
model = "lba"

[data]
keep = {{ phase = ["test"], record = ["main"] }}
rt_unit = "s"
# The paper's exclusions: each trial's first probe, and RTs over 2 s.
drop = {{ probe = [1] }}
rt_range = [0, 2]
# Unlike the paper, which has no lower cut-off, drop impossible trials: one double press would cap a person's t0.
screen = true
# Unlike the paper, allow for the slow trials that were cut.
correct_truncation = true
responses = ["nontarget", "target"]

[parameters]
v = "0 + {load}match{group}"
B = "0 + {load}accumulator{group}"
A = "1"
t0 = "1"
sv = 1
"""

DETECTIONS = """\
# Detection as one diffusing accumulator (a shifted Wald). A miss is a response slower than the deadline.
# racefit fit detections.toml detections.csv -o detections-fit
model = "rdm"

[data]
keep = {{ phase = ["test"], record = ["main"] }}
rt_unit = "s"
deadline = "deadline"
responses = ["frame"]

[parameters]
v = "{terms}"
B = "{terms}"
A = 0
t0 = "1"
"""


def decision_model(by_load: bool, by_group: bool) -> str:
    return DECISIONS.format(load="load:" if by_load else "", group=" + group" if by_group else "")


def detection_model(by_load: bool, by_group: bool) -> str:
    return DETECTIONS.format(terms=" + ".join(["1"] + ["load"] * by_load + ["group"] * by_group))
