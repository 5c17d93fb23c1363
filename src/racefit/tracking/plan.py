"""One participant's order of trials."""

from random import Random

from racefit.tracking.settings import Design, Strict

SEEDS = 2**32
PRACTICE_BLOCK = 0


class PlannedTrial(Strict):
    block: int
    load: int
    seed: int

    def seed_after(self, restarts: int) -> int:
        """An interrupted trial is run again with new trajectories, so that nobody sees the same one twice."""
        return (self.seed + restarts) % SEEDS


def draw_plan(design: Design, random: Random) -> list[PlannedTrial]:
    """Practice, then the test blocks in a random order, with one load in each."""
    loads = design.loads * design.blocks_per_load
    random.shuffle(loads)
    blocks = [(design.practice_load, design.practice_trials), *((load, design.trials_per_block) for load in loads)]
    return [
        PlannedTrial(block=block, load=load, seed=random.randrange(SEEDS))
        for block, (load, trials) in enumerate(blocks, start=PRACTICE_BLOCK)
        for _ in range(trials)
    ]
