"""The race models: parameter tables, densities and simulators. Nothing here knows of data or samplers."""

import jax

# Tail probabilities and sums over thousands of trials need double precision.
jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
