"""The names that `regressor` offered in release 0.1."""

from acf_jax.scoring.regressor import (
    BATCH,
    LEARNING_RATE,
    STEPS,
    WIDTH,
    Layers,
    fit_and_predict,
    init,
    predict,
)
