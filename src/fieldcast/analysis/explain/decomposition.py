"""A fitted kernel's components, in groups that a person can read, and the series of each."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.wording import duration
from fieldcast.gp.network import KernelGP
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.terms import multiply_out, term_pairs

NAMED_CYCLES = 3
NAMED_CROSS_TERMS = 3


@dataclass(frozen=True)
class Anatomy:
    """A fitted kernel, with its components labelled, grouped and measured."""

    kernel: Kernel
    """The kernel of the values after each station's are divided by their standard deviation."""
    labels: list[str]
    """What each component stands for."""
    groups: dict[str, Indices]
    """The numbers of the components in each named group."""
    strengths: Array
    """The size of each term, as a share of the auto terms' sum: components by components."""

    def strongest_pairs(self, count: int) -> list[tuple[int, int]]:
        """Return up to `count` pairs of components with cross terms, strongest first."""
        if not self.kernel.form.cross_terms:
            return []
        pairs = combinations(range(len(self.labels)), 2)
        return sorted(pairs, key=lambda pair: -self.strengths[pair])[:count]


def dissect(gp: KernelGP, spreads: Array, periods: list[float], hours: float) -> Anatomy:
    """Label and group a fitted GP's components, as cycles or by their time scale.

    `spreads` are the stations' standard deviations, and `periods` are in steps of `hours` each.
    """
    (kernel,) = gp.process().scaled(1 / spreads).kernel.parts
    centres = np.abs(kernel.components.means).mean(axis=(1, 2))
    widths = np.sqrt(kernel.components.variances).mean(axis=(1, 2))
    lowest, highest = gp.frequencies[[1, -1]]
    slow, fast = hours / np.geomspace(lowest, highest, 6)[[2, 4]]
    longer, shorter = duration(slow, 1), duration(fast, 1)
    scale_names = [f"slower than {longer}", f"{shorter} to {longer}", f"faster than {shorter}"]
    cycle_names = [f"cycle of {duration(period * hours)}" for period in periods]

    labels: list[str] = []
    members: dict[str, list[int]] = {
        name: [] for name in [*scale_names, *cycle_names, "other cycles"]
    }
    for number, (centre, width) in enumerate(zip(centres, widths, strict=True)):
        misses = np.abs(centre * np.array(periods) - 1)
        scale = hours / max(np.hypot(centre, width), lowest)
        if misses.size and misses.min() < 0.1 and centre > 2 * width:
            labels.append(cycle_names[misses.argmin()])
            group = labels[-1] if misses.argmin() < NAMED_CYCLES else "other cycles"
        else:
            labels.append(f"changes over {duration(scale, 2)}")
            group = scale_names[int(scale < slow) + int(scale < fast)]
        members[group].append(number)

    strengths = np.zeros((len(labels), len(labels)))
    amplitudes = multiply_out(kernel.components).amplitudes
    strengths[term_pairs(kernel.components)] = np.linalg.norm(amplitudes, axis=(1, 2))
    groups = {name: np.array(numbers) for name, numbers in members.items() if numbers}
    return Anatomy(kernel, labels, groups, strengths / np.trace(strengths))


def split_series(gp: KernelGP, anatomy: Anatomy, values: Array) -> dict[str, Array]:
    """Return named series that add up to each reading, and to the posterior mean in the gaps.

    Each is stations by steps. A group's series includes the cross terms within it.
    """
    (kernel,), groups = gp.process().kernel.parts, anatomy.groups
    series = {name: gp.share(kernel.only(members)) for name, members in groups.items()}
    signal = gp.share(kernel)
    if kernel.form.cross_terms and len(groups) > 1:
        pairs = sorted(
            combinations(groups, 2),
            key=lambda pair: -anatomy.strengths[np.ix_(groups[pair[0]], groups[pair[1]])].sum(),
        )
        for first, second in pairs[:NAMED_CROSS_TERMS]:
            together = gp.share(kernel.only(np.r_[groups[first], groups[second]]))
            series[f"cross term: {first}, with {second}"] = (
                together - series[first] - series[second]
            )
        if len(pairs) > NAMED_CROSS_TERMS:
            series["other cross terms"] = signal - sum(series.values())
    return {"level": gp.levels, **series, "noise": np.nan_to_num(values - gp.levels - signal)}


def cross_term(kernel: Kernel, first: int, second: int) -> list[tuple[int, Kernel]]:
    """Return signs and kernels whose signed sum is the cross term of two components."""
    both = kernel.only(np.array([first, second]))
    # As SM-LMC, the same components have only their auto terms.
    return [(1, both), (-1, replace(both, name="sm-lmc"))]
