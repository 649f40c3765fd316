"""The names that `plots` offered in release 0.1."""

from acf_jax.files import whole
from acf_jax.report.plots import (
    STOPS,
    STYLE,
    draw_effects,
    draw_graph,
    draw_losses,
    draw_matrix,
    draw_r2,
    draw_traversals,
    latent_order,
    matrix_size,
    save,
    traversal,
)
