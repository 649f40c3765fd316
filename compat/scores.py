"""The names that `scores` offered in release 0.1."""

from acf_jax.data.dataset import MIN_ROWS
from acf_jax.data.tables import Table, as_table
from acf_jax.errors import InputError, require
from acf_jax.scoring.regressor import fit_and_predict
from acf_jax.scoring.scores import (
    HALF,
    MIG_BINS,
    Matrix,
    concentration,
    dci,
    diagonal,
    discretise,
    entropy,
    match,
    mcc,
    mig,
    r2_matrix,
    r_squared,
    score,
    split,
    standardise,
    varies,
)
