"""What the kernels are made of: their forms, their components, and gradients by those.

A `Form` says which features of the family a named kernel uses. `Components` holds a kernel's
parameters for Q components, M tasks and P input dimensions. The array helpers at the end serve the
hand-derived gradients.
"""

from dataclasses import dataclass
from typing import Literal

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError

KernelName = Literal[
    "sm", "gcsm", "se-lmc", "matern-lmc", "sm-lmc", "csm", "mosm", "gcsm-c", "gcsm-cc"
]
Gradient = dict[str, Array]
"""A loss's gradient by each parameter of a kernel.

The keys are `log_weights`, `factors`, `means`, `log_variances`, `delays` and `phases`. For a
complex z, the entry g is such that the loss changes by Re(conj(g) dz).
"""


@dataclass(frozen=True)
class Form:
    """The features of the family that one named kernel uses."""

    coupling: Literal["none", "one", "each"]
    """Whether tasks are independent, share one factor C, or have a factor in each component."""
    is_mixture: bool = True
    """Whether there are several components, and not one that is centred on frequency zero."""
    cross_terms: bool = False
    """Components interact, and each has a delay and a phase."""
    complex_factors: bool = False
    task_shapes: bool = False
    """Each task has its own mean, variance, delay and phase in each component."""
    heavy_tails: bool = False
    """The spectrum is Student's t with 3 degrees of freedom: Matérn 3/2."""

    @property
    def has_delays(self) -> bool:
        return self.cross_terms or self.task_shapes


FORMS: dict[str, Form] = {
    "sm": Form("none"),
    "gcsm": Form("none", cross_terms=True),
    "se-lmc": Form("one", is_mixture=False),
    "matern-lmc": Form("one", is_mixture=False, heavy_tails=True),
    "sm-lmc": Form("each"),
    "csm": Form("each", complex_factors=True),
    "mosm": Form("each", task_shapes=True),
    "gcsm-c": Form("one", cross_terms=True),
    "gcsm-cc": Form("each", cross_terms=True),
}


def form_of(name: str) -> Form:
    """Return the form of a named kernel, or raise `InputError` for an unknown name."""
    if name not in FORMS:
        raise InputError(f"'{name}' is not a kernel. Use one of: {', '.join(FORMS)}.")
    return FORMS[name]


@dataclass(frozen=True)
class Components:
    """A kernel's parameters, broadcast to the shapes that the computations expect."""

    form: Form
    weights: Array
    """The weights have shape (Q,)."""
    factors: Array
    """The factors have shape (Q, M, rank)."""
    means: Array
    """The means, variances and delays have shape (Q, M, P)."""
    variances: Array
    delays: Array
    phases: Array
    """The phases have shape (Q, M). If tasks share these last four fields, M is 1 in them."""


def sum_to(values: Array, shape: tuple[int, ...]) -> Array:
    """Sum over the axes where `shape` has length 1, which undoes broadcasting in a gradient."""
    axes = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return values.sum(axis=axes, keepdims=True)


def adjoint(matrices: Array) -> Array:
    """Return the conjugate transpose of each matrix in a stack."""
    return matrices.conj().swapaxes(-1, -2)


def hermitian(matrices: Array) -> Array:
    """Return the Hermitian part of each matrix in a stack."""
    return (matrices + adjoint(matrices)) / 2
