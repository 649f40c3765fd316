import json

import numpy as np
import pytest

from acf_jax.errors import InputError
from acf_jax.scoring import information, scores
from evaluate import score

N = 2000


@pytest.fixture
def s():
    return np.random.default_rng(0).uniform(-1, 1, (N, 2))


def test_a_permuted_and_warped_copy_is_perfect(s):
    noise = np.random.default_rng(1).normal(size=N)
    metrics = score(np.c_[noise, np.exp(s[:, 1]), -s[:, 0]], s, controllable=[True, False])
    assert metrics["matching"] == [2, 1]
    assert metrics["mean_diagonal"] > 0.99 and metrics["max_off_diagonal"] < 0.02
    assert metrics["controllable_diagonal"] == metrics["r2"][2][0]
    assert metrics["dci_disentanglement"] > 0.95 and metrics["dci_completeness"] > 0.95
    assert metrics["dci_informativeness"] > 0.99


def test_a_mixed_factor_differs_from_a_lost_one():
    s = np.random.default_rng(0).normal(size=(N, 3))
    metrics = score(np.c_[s[:, 0] + s[:, 1], s[:, 0] - s[:, 1]], s)
    np.testing.assert_allclose(metrics["r2"], [[0.5, 0.5, 0]] * 2, atol=0.07)
    np.testing.assert_allclose(metrics["joint_r2"], [1, 1, 0], atol=0.02)
    assert metrics["matching"][2] is None  # fewer latents than factors: the third counts 0
    assert metrics["mean_diagonal"] == pytest.approx(1 / 3, abs=0.04)
    assert metrics["mean_row_max"] == pytest.approx(0.5, abs=0.06)
    assert metrics["mcc"] == pytest.approx(2 * 0.5**0.5 / 3, abs=0.03)
    assert metrics["dci_completeness"] < 0.05


def test_scale_and_offset_change_nothing(s):
    z = s + 0.3 * np.random.default_rng(1).normal(size=s.shape)
    awkward = np.c_[1000.25 + 0.01 * s[:, 0], 1e6 * s[:, 1]].astype(np.float32)
    np.testing.assert_allclose(score(1e-5 * z, awkward)["r2"], score(z, s)["r2"], atol=0.005)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_latents_whose_squares_overflow_or_vanish(s, scale):
    scaled, plain = score(scale * s, s), score(s, s)
    np.testing.assert_allclose(scaled["r2"], plain["r2"], atol=0.005)
    assert [scaled["mcc"], scaled["mig"]] == pytest.approx([plain["mcc"], plain["mig"]])


def test_row_numbers_in_both_tables_are_no_factor(s):
    numbered = np.c_[np.arange(N), s]
    with pytest.warns(UserWarning, match="counts the rows"):
        metrics = score(numbered, numbered, factor_names=["n", "x", "y"])
    assert metrics["factor_names"] == ["x", "y"] and metrics["matching"] == [0, 1]


def test_one_latent_and_one_boolean_factor(s):
    metrics = score(1e-5 * s[:, 0], s[:, 0] > 0.2)
    assert metrics["mean_diagonal"] > 0.95
    assert metrics["max_off_diagonal"] is metrics["mean_row_max"] is metrics["mig"] is None
    json.dumps(metrics, allow_nan=False)


def test_a_constant_factor_is_named_and_left_out_and_a_dead_latent_scores_zero(s):
    with pytest.warns(UserWarning, match="still"):
        metrics = score(
            np.c_[np.full(N, 0.1), s[:, 0]],
            np.c_[np.full(N, 0.3), s[:, 0]],
            factor_names=["still", "x"],
        )
    assert metrics["r2"][0] == [None, 0] and metrics["matching"] == [None, 1]
    assert metrics["mean_diagonal"] > 0.99


def test_with_no_varying_factor_every_score_is_undefined(s):
    with pytest.warns(UserWarning):
        assert score(s, np.ones(N))["mean_diagonal"] is None


@pytest.mark.parametrize(("array", "value"), [("latents", np.nan), ("factors", np.inf)])
def test_a_non_finite_value_is_located(s, array, value):
    arrays = {"latents": s.copy(), "factors": s.copy()}
    arrays[array][7, 1] = value
    with pytest.raises(InputError, match=f"{array}: column 1 .* row 7"):
        score(**arrays)


def test_sorted_rows_score_like_shuffled_ones(s):
    z, order = s + 0.3 * np.random.default_rng(1).normal(size=s.shape), np.argsort(s[:, 0])
    np.testing.assert_allclose(score(z[order], s[order])["r2"], score(z, s)["r2"], atol=0.04)


def test_fitting_and_testing_share_no_episode():
    episodes = np.random.default_rng(0).integers(50, size=30_000)
    fit, test = scores.split(len(episodes), episodes)
    assert len(fit) == len(test) == 5000
    assert not set(episodes[fit]) & set(episodes[test])


def test_the_regressor_reads_scrambled_levels_but_not_a_random_code():
    rng = np.random.default_rng(0)
    level, state = rng.integers(5, size=N), rng.integers(3125, size=N)
    factors = np.c_[np.array([3, 0, 4, 1, 2])[level], rng.permutation(3125)[state] % 5]
    diagonal = score(np.c_[level, state], factors)["diagonal"]
    assert diagonal[0] > 0.99 and diagonal[1] < 0.02


def test_mig_and_dci_on_known_answers():
    s = np.mgrid[:4, :4].reshape(2, -1).T.astype(float)
    assert information.mig(s, s) == pytest.approx(1)
    assert information.mig(s[:, [0, 0, 1]], s) == pytest.approx(0.5)  # a doubled latent has no gap
    assert information.mig(np.c_[s[:, 0] // 2, s[:, 1]], s) == pytest.approx(0.75)
    assert information.concentration(np.eye(3)) == 1
    assert information.concentration(np.array([[3.0, 0], [0.5, 0.5]])) == pytest.approx(0.75)


def test_mig_bins_latents_but_not_discrete_factors_as_disentanglement_lib_does():
    from sklearn.metrics import mutual_info_score

    rng = np.random.default_rng(0)
    s = np.c_[rng.integers(41, size=N), rng.integers(3, size=N)]
    z = np.c_[s[:, 0], s[:, 1] ** 6, rng.normal(size=N)].astype(float)
    bins = [np.digitize(column, np.histogram_bin_edges(column, 20)[:-1]) for column in z.T]
    shared = np.sort([[mutual_info_score(y, b) for b in bins] for y in s.T])
    gaps = (shared[:, -1] - shared[:, -2]) / [mutual_info_score(y, y) for y in s.T]
    assert score(z, s)["mig"] == pytest.approx(gaps.mean())
