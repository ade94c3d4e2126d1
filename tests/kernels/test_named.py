"""The named kernels have their published forms, and reduce to each other."""

import numpy as np
import pytest

from fieldcast import InputError, kernels

LAGS = np.linspace(-6, 6, 25)


def test_gcsm_cc_is_the_papers_equations_11_and_14():
    rng = np.random.default_rng(1)
    w, mu, sigma = rng.uniform(0.02, 0.3, (3, 3))
    theta, phi = rng.normal(size=(2, 3))
    factors = np.tril(rng.normal(size=(3, 2, 2)))
    expected = np.zeros((len(LAGS), 2, 2))
    for i in range(3):
        for j in range(3):
            u, total = 2 * LAGS - (theta[i] - theta[j]), sigma[i] + sigma[j]
            centre = (sigma[i] * mu[j] + sigma[j] * mu[i]) / total
            term = (
                np.sqrt(w[i] * w[j] * np.sqrt(4 * sigma[i] * sigma[j]) / total)
                * np.exp(-((mu[i] - mu[j]) ** 2) / total / 4)
                * np.exp(-(np.pi**2) * u**2 * sigma[i] * sigma[j] / total)
                * np.cos(np.pi * (u * centre - (phi[i] - phi[j])))
            )
            expected += term[:, None, None] * (factors[i] @ factors[j].T)
    kernel = kernels.gcsm_cc(w, mu, sigma, theta / 2, np.pi * phi, factors)
    np.testing.assert_allclose(kernel.covariance(LAGS), expected, atol=1e-14)


def test_the_simple_kernels_have_their_textbook_forms():
    factor = np.array([[1.0, 0], [0.5, 2]])
    coupling, r = factor @ factor.T, np.abs(LAGS) / 1.5
    for kernel, shape in (
        (kernels.se_lmc(2, 1.5, factor), 2 * np.exp(-(r**2) / 2)),
        (kernels.matern_lmc(2, 1.5, factor), 2 * (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)),
    ):
        np.testing.assert_allclose(kernel.covariance(LAGS), shape[:, None, None] * coupling)
    mixture = 3 * np.cos(2 * np.pi * 0.2 * LAGS) * np.exp(-2 * np.pi**2 * 0.01 * LAGS**2)
    np.testing.assert_allclose(
        kernels.sm(3, 0.2, 0.01).covariance(LAGS)[:, 0, 0], mixture, atol=1e-14
    )


def test_a_task_with_a_delay_follows_the_other():
    same = np.ones((1, 2))
    kernel = kernels.mosm(same, 0 * same, 0.01 * same, [[0, 2.5]], 0 * same)
    assert LAGS[kernel.covariance(LAGS)[:, 1, 0].argmax()] == 2.5


def reductions(dimensions):
    rng = np.random.default_rng(2)
    w = rng.uniform(0.5, 2, 3)
    mu, v = rng.uniform(0.01, 0.1, (2, 3, dimensions))
    d, phi = rng.normal(size=(2, 3, dimensions))
    c = np.tril(rng.normal(size=(3, 2, 2)))
    roots, turn = c * np.sqrt(w)[:, None, None], rng.normal(size=(3, 2))
    apart = mu + 10 * np.arange(3)[:, None]
    each_mu, each_v = (np.repeat(each[:, None], 2, axis=1) for each in (mu, v))
    lengths = 1 / (2 * np.pi * np.sqrt(v[0]))
    k = kernels
    return {
        "GCSM-CC with equal factors is GCSM-C": (
            k.gcsm_cc(w, mu, v, d, phi, [c[0]] * 3),
            k.gcsm_c(w, mu, v, d, phi, c[0]),
        ),
        "GCSM-CC of one task is GCSM": (
            k.gcsm_cc(w, mu, v, d, phi, np.ones((3, 1, 1))),
            k.gcsm(w, mu, v, d, phi),
        ),
        "GCSM-C with no coupling is GCSM": (
            k.gcsm_c(w, mu, v, d, phi, np.eye(2)),
            k.gcsm(w, mu, v, d, phi, tasks=2),
        ),
        "GCSM-CC with no overlap is SM-LMC": (
            k.gcsm_cc(w, apart, v, d, phi, c),
            k.sm_lmc(w, apart, v, c),
        ),
        "GCSM with no overlap is SM": (k.gcsm(w, apart, v, d, phi), k.sm(w, apart, v)),
        "MOSM with shared shapes and no delay is CSM": (
            k.mosm(c, each_mu, each_v, 0 * each_mu, turn),
            k.csm(mu, v, c * np.exp(-1j * turn)[:, :, None]),
        ),
        "CSM with no phase is SM-LMC": (k.csm(mu, v, roots), k.sm_lmc(w, mu, v, c)),
        "SM-LMC of one task is SM": (k.sm_lmc(w, mu, v, np.ones((3, 1, 1))), k.sm(w, mu, v)),
        "SM-LMC with one component at zero is SE-LMC": (
            k.sm_lmc(w[:1], 0 * mu[:1], v[:1], c[:1]),
            k.se_lmc(w[0], lengths, c[0]),
        ),
    }


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("claim", reductions(1))
def test_each_kernel_reduces_to_a_simpler_one(claim, dimensions):
    general, special = reductions(dimensions)[claim]
    lags = np.random.default_rng(0).normal(size=(20, dimensions))
    np.testing.assert_allclose(general.covariance(lags), special.covariance(lags), atol=1e-12)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: kernels.sm([1, -1], [0, 0], [1, 1]), "positive"),
        (lambda: kernels.sm([1, 1], [0, 0], [1, 0]), "positive"),
        (lambda: kernels.sm([1, 1], [0, np.nan], [1, 1]), "finite"),
        (lambda: kernels.sm([1, 1], [0, 0, 0], [1, 1]), "disagree"),
        (lambda: kernels.sm_lmc([1, 1], [0, 0], [1, 1], np.ones((3, 2, 2))), "disagree"),
        (lambda: kernels.se_lmc(1, 0, np.eye(2)), "positive"),
        (lambda: kernels.sm(1, 0, 1).covariance(np.ones((4, 2))), "1 column"),
    ],
)
def test_bad_parameters_are_named(make, words):
    with pytest.raises(InputError, match=words):
        make()
