"""The nine kernels, as the parts of one family that each of them uses."""

from dataclasses import dataclass
from typing import Literal

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError

KernelName = Literal[
    "sm", "gcsm", "se-lmc", "matern-lmc", "sm-lmc", "csm", "mosm", "gcsm-c", "gcsm-cc"
]


@dataclass(frozen=True)
class Form:
    coupling: Literal["none", "one", "each"]
    """Independent tasks, one factor C for all components, or one for each."""
    is_mixture: bool = True
    """If not, there is one component, centred on frequency zero."""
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
    if name not in FORMS:
        raise InputError(f"'{name}' is not a kernel. Use one of: {', '.join(FORMS)}.")
    return FORMS[name]


Gradient = dict[str, Array]
"""By `log_weights`, `factors`, `means`, `log_variances`, `delays` and `phases`.

For a complex z, the entry g is such that the loss changes by Re(conj(g) dz).
"""


@dataclass(frozen=True)
class Components:
    form: Form
    weights: Array
    factors: Array
    """Q by M by rank."""
    means: Array
    """Q by M by P, like `variances` and `delays`; M is 1 if the tasks share all four."""
    variances: Array
    delays: Array
    phases: Array
    """Q by M."""


def sum_to(values: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting, as a gradient must."""
    axes = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return values.sum(axis=axes, keepdims=True)


def adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def hermitian(matrices: Array) -> Array:
    return (matrices + adjoint(matrices)) / 2
