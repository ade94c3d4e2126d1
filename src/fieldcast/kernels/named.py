"""Build each of the nine kernels from its own parameters.

Shapes are given for Q components, M tasks and P input dimensions. An array of shape (Q, P) may have
shape (Q,) if P is 1.
"""

import numpy as np
from numpy.typing import ArrayLike

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.kernels.spectral import Kernel


def sm(weights: ArrayLike, means: ArrayLike, variances: ArrayLike, tasks: int = 1) -> Kernel:
    """Build the spectral mixture (SM) kernel, whose spectrum is a sum of Q Gaussians.

    Parameters
    ----------
    weights : array_like
        The positive weight of each component, of shape (Q,).
    means : array_like
        Each component's centre frequency, in cycles per unit of input, of shape (Q, P) or (Q,).
    variances : array_like
        Each component's positive variance in frequency, of shape (Q, P) or (Q,).
    tasks : int, default 1
        The number of tasks M, which are independent of each other.

    Returns
    -------
    Kernel
        The kernel named "sm".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.sm(weights=[2], means=[0.1], variances=[0.001])
    >>> kernel.covariance([0, 5])[:, 0, 0].round(2).tolist()
    [2.0, -1.22]
    """
    return _with_shared_shapes("sm", weights, np.eye(tasks), means, variances)


def gcsm(
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    delays: ArrayLike,
    phases: ArrayLike,
    tasks: int = 1,
) -> Kernel:
    """Build the generalised convolution spectral mixture (GCSM) kernel.

    It is a spectral mixture with a cross term between each pair of its Q components.

    Parameters
    ----------
    weights : array_like
        The positive weight of each component, of shape (Q,).
    means : array_like
        Each component's centre frequency, in cycles per unit of input, of shape (Q, P) or (Q,).
    variances : array_like
        Each component's positive variance in frequency, of shape (Q, P) or (Q,).
    delays : array_like
        Each component's delay, in units of input, of shape (Q, P) or (Q,). It is half the GCSM-CC
        paper's theta.
    phases : array_like
        Each component's phase in radians, of shape (Q,), or (Q, P) to be summed over P. It is pi
        times the paper's phi.
    tasks : int, default 1
        The number of tasks M, which are independent of each other.

    Returns
    -------
    Kernel
        The kernel named "gcsm".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.gcsm([1, 1], [0.1, 0.1], [0.01, 0.01], delays=[0, 0], phases=[0, 0])
    >>> kernel.task_variances().round(2).tolist()  # two weights and two cross terms
    [4.0]
    """
    return _with_shared_shapes("gcsm", weights, np.eye(tasks), means, variances, delays, phases)


def se_lmc(weight: float, length: ArrayLike, factor: ArrayLike, dimensions: int = 1) -> Kernel:
    """Build a squared exponential kernel with a linear model of coregionalisation (LMC).

    Parameters
    ----------
    weight : float
        The positive variance that multiplies C C'.
    length : float or array_like
        The positive length scale, in units of input: one for all dimensions, or one for each.
    factor : array_like
        The lower triangular matrix C, of shape (M, M). The tasks are coupled by C C'.
    dimensions : int, default 1
        The number of input dimensions P, where `length` does not show it.

    Returns
    -------
    Kernel
        The kernel named "se-lmc", which has one component.

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.se_lmc(weight=1, length=2, factor=[[1, 0], [0.8, 0.6]])
    >>> kernel.covariance([0, 2])[:, 1, 0].round(2).tolist()
    [0.8, 0.49]
    """
    return _one_component("se-lmc", weight, length, factor, dimensions)


def matern_lmc(weight: float, length: ArrayLike, factor: ArrayLike, dimensions: int = 1) -> Kernel:
    """Build a Matérn 3/2 kernel with a linear model of coregionalisation (LMC).

    Parameters
    ----------
    weight : float
        The positive variance that multiplies C C'.
    length : float or array_like
        The positive length scale, in units of input: one for all dimensions, or one for each.
    factor : array_like
        The lower triangular matrix C, of shape (M, M). The tasks are coupled by C C'.
    dimensions : int, default 1
        The number of input dimensions P, where `length` does not show it.

    Returns
    -------
    Kernel
        The kernel named "matern-lmc", which has one component.

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.matern_lmc(weight=1, length=2, factor=[[1, 0], [0.8, 0.6]])
    >>> kernel.covariance([0, 2])[:, 1, 0].round(2).tolist()
    [0.8, 0.39]
    """
    return _one_component("matern-lmc", weight, length, factor, dimensions)


def sm_lmc(
    weights: ArrayLike, means: ArrayLike, variances: ArrayLike, factors: ArrayLike
) -> Kernel:
    """Build a spectral mixture in which component q couples the tasks by C_q C_q'.

    Parameters
    ----------
    weights : array_like
        The positive weight of each component, of shape (Q,).
    means : array_like
        Each component's centre frequency, in cycles per unit of input, of shape (Q, P) or (Q,).
    variances : array_like
        Each component's positive variance in frequency, of shape (Q, P) or (Q,).
    factors : array_like
        A lower triangular matrix C_q for each component, of shape (Q, M, M).

    Returns
    -------
    Kernel
        The kernel named "sm-lmc".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.sm_lmc([1], [0.1], [0.001], factors=[[[1, 0], [0.8, 0.6]]])
    >>> kernel.covariance([0])[0].round(2).tolist()
    [[1.0, 0.8], [0.8, 1.0]]
    """
    return _with_shared_shapes("sm-lmc", weights, factors, means, variances)


def csm(means: ArrayLike, variances: ArrayLike, factors: ArrayLike) -> Kernel:
    """Build the cross-spectral mixture (CSM) kernel, in which tasks may differ in phase.

    Parameters
    ----------
    means : array_like
        Each component's centre frequency, in cycles per unit of input, of shape (Q, P) or (Q,).
    variances : array_like
        Each component's positive variance in frequency, of shape (Q, P) or (Q,).
    factors : array_like
        Complex factors of shape (Q, M, rank), which give each task's amplitude and phase in each
        component.

    Returns
    -------
    Kernel
        The kernel named "csm".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.csm([0.1], [1e-6], factors=[[[1], [-1j]]])
    >>> kernel.covariance([2.5])[:, 1, 0].round(2).tolist()  # a quarter of a cycle behind
    [1.0]
    """
    return _with_shared_shapes(
        "csm", np.ones(len(_per_component(means))), factors, means, variances
    )


def mosm(
    factors: ArrayLike, means: ArrayLike, variances: ArrayLike, delays: ArrayLike, phases: ArrayLike
) -> Kernel:
    """Build the multi-output spectral mixture (MOSM) kernel.

    Each task has its own mean, variance, delay and phase in each of the Q components.

    Parameters
    ----------
    factors : array_like
        Each task's amplitude, of shape (Q, M) or (Q, M, rank). The rank is 1 in the GCSM-CC paper.
    means : array_like
        The centre frequencies, in cycles per unit of input, of shape (Q, M) or (Q, M, P).
    variances : array_like
        The positive variances in frequency, of shape (Q, M) or (Q, M, P).
    delays : array_like
        The delays, in units of input, of shape (Q, M) or (Q, M, P).
    phases : array_like
        The phases in radians, of shape (Q, M).

    Returns
    -------
    Kernel
        The kernel named "mosm".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.mosm(
    ...     [[1, 1]], [[0.1, 0.1]], [[0.01, 0.01]], delays=[[0, 3]], phases=[[0, 0]]
    ... )
    >>> kernel.covariance([3])[:, 1, 0].round(2).tolist()  # task 1 follows 3 units later
    [1.0]
    """
    real_factors, *shapes = (
        np.atleast_3d(np.array(a, float)) for a in (factors, means, variances, delays, phases)
    )
    return Kernel("mosm", np.ones(len(real_factors)), real_factors, *shapes)


def gcsm_c(
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    delays: ArrayLike,
    phases: ArrayLike,
    factor: ArrayLike,
) -> Kernel:
    """Build the GCSM-C kernel: GCSM, with one coupling of the tasks for all components.

    Parameters
    ----------
    weights : array_like
        The positive weight of each component, of shape (Q,).
    means : array_like
        Each component's centre frequency, in cycles per unit of input, of shape (Q, P) or (Q,).
    variances : array_like
        Each component's positive variance in frequency, of shape (Q, P) or (Q,).
    delays : array_like
        Each component's delay, in units of input, of shape (Q, P) or (Q,). It is half the GCSM-CC
        paper's theta.
    phases : array_like
        Each component's phase in radians, of shape (Q,), or (Q, P) to be summed over P. It is pi
        times the paper's phi.
    factor : array_like
        The lower triangular matrix C, of shape (M, M). The tasks are coupled by C C'.

    Returns
    -------
    Kernel
        The kernel named "gcsm-c".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.gcsm_c(
    ...     [1, 0.5], [0.1, 0.12], [0.001, 0.002], [0, 1.5], [0, 0.8], [[1, 0], [0.8, 0.6]]
    ... )
    >>> kernel.tasks, kernel.parameter_count
    (2, 13)
    """
    return _with_shared_shapes("gcsm-c", weights, factor, means, variances, delays, phases)


def gcsm_cc(
    weights: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    delays: ArrayLike,
    phases: ArrayLike,
    factors: ArrayLike,
) -> Kernel:
    """Build the GCSM-CC kernel: GCSM with coupling coregionalisation.

    The term of components i and j couples the tasks by C_i C_j'.

    Parameters
    ----------
    weights : array_like
        The positive weight of each component, of shape (Q,).
    means : array_like
        Each component's centre frequency, in cycles per unit of input, of shape (Q, P) or (Q,).
    variances : array_like
        Each component's positive variance in frequency, of shape (Q, P) or (Q,).
    delays : array_like
        Each component's delay, in units of input, of shape (Q, P) or (Q,). It is half the GCSM-CC
        paper's theta.
    phases : array_like
        Each component's phase in radians, of shape (Q,), or (Q, P) to be summed over P. It is pi
        times the paper's phi.
    factors : array_like
        A lower triangular matrix C_q for each component, of shape (Q, M, M).

    Returns
    -------
    Kernel
        The kernel named "gcsm-cc".

    Examples
    --------
    >>> from fieldcast import kernels
    >>> factors = [[[1, 0], [0.8, 0.6]], [[1, 0], [-0.3, 1]]]
    >>> kernel = kernels.gcsm_cc([1, 0.5], [0.1, 0.12], [0.001, 0.002], [0, 1.5], [0, 0.8], factors)
    >>> kernel.coupling(0, 1).round(2).tolist()
    [[1.0, -0.3], [0.8, 0.36]]
    """
    return _with_shared_shapes("gcsm-cc", weights, factors, means, variances, delays, phases)


def _one_component(
    name: str, weight: float, length: ArrayLike, factor: ArrayLike, dimensions: int
) -> Kernel:
    """Build a kernel of one component at frequency zero from its length scale."""
    lengths = np.reshape(length, (1, -1))
    if not np.all(lengths > 0):
        raise InputError("A kernel's length must be positive.")
    means = np.zeros((1, max(dimensions, lengths.size)))
    return _with_shared_shapes(name, [weight], factor, means, (2 * np.pi * lengths) ** -2.0)


def _with_shared_shapes(
    name: str,
    weights: ArrayLike,
    factors: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    delays: ArrayLike | None = None,
    phases: ArrayLike | None = None,
) -> Kernel:
    """Build a kernel whose tasks share each component's mean, variance, delay and phase."""
    zeros = np.zeros((len(_per_component(means)), 1, 1))
    return Kernel(
        name,
        np.array(weights, float, ndmin=1),
        np.array(factors, complex if np.iscomplexobj(factors) else float, ndmin=3),
        *(
            zeros if each is None else _per_component(each)
            for each in (means, variances, delays, phases)
        ),
    )


def _per_component(values: ArrayLike) -> Array:
    """Return values of shape (Q,) or (Q, P) as an array of shape (Q, 1, P)."""
    array = np.array(values, float, ndmin=1)
    return (array[:, None] if array.ndim == 1 else array)[:, None]
