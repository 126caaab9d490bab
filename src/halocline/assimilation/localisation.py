"""How far an observation reaches: the taper of Gaspari and Cohn (1999), on the sphere."""

import warnings

import numpy as np
import torch
from numpy.polynomial.polynomial import polyval
from scipy import sparse
from scipy.spatial import KDTree

from halocline.base.runtime import require_memory
from halocline.data.layout import Layout
from halocline.grid.horizontal import EARTH_RADIUS, Floats
from halocline.stepping.perturbed import Samples

LEAST_CELLS, MOST_CELLS = 1.0, 4.0
"""Bounds on a measured length. The upper one keeps the work in proportion to the grid."""
_ROWS_AT_ONCE = 4096
_BYTES_PER_PAIR = 24
"""A weight and its index, in the copies that are held at once."""


def gaspari_cohn(distance: Floats) -> Floats:
    """From 1 at no distance to 0 at two half-widths. `distance` is in half-widths."""
    near = polyval(distance, [1, 0, -5 / 3, 5 / 8, 1 / 2, -1 / 4])
    far = polyval(distance, [4, -5, 5 / 3, 5 / 8, -1 / 2, 1 / 12]) - 2 / (3 * distance.clip(1))
    return np.where(distance <= 1, near, np.where(distance < 2, far.clip(0), 0))


def taper(points: Floats, half_width: float) -> sparse.csr_array:
    """The weight between each two points, from their distance in a straight line.

    For unit vectors that is the chord, which keeps the taper positive definite and knows neither a
    seam nor a pole.
    """
    tree, blocks = KDTree(points), []
    some = points[:: len(points) // 100 + 1]
    reached = tree.query_ball_point(some, 2 * half_width, return_length=True).mean()
    require_memory(
        f"A radius of {half_width * EARTH_RADIUS / 1000:,.0f} km, or {reached:,.0f} cells,",
        _BYTES_PER_PAIR * reached * len(points),
        torch.device("cpu"),
        "Lower --radius.",
    )
    for first in range(0, len(points), _ROWS_AT_ONCE):
        rows = KDTree(points[first : first + _ROWS_AT_ONCE])
        pairs = rows.sparse_distance_matrix(tree, 2 * half_width, output_type="ndarray")
        weights = gaspari_cohn(pairs["v"] / half_width).astype(np.float32)
        where = (pairs["i"].astype(np.int32), pairs["j"].astype(np.int32))
        blocks.append(sparse.csr_array((weights, where), shape=(rows.n, tree.n)))
    return sparse.vstack(blocks, format="csr")


def half_widths(
    layout: Layout, samples: Samples, lengths: float, km: float | None
) -> dict[str, float]:
    """For each variable, `km` or else so many of its correlation lengths, in radii of the Earth.

    The length is Daley's: L² = d² / (2 - 2 r), from the correlation r of neighbours d apart.
    """
    if km:
        return {variable.name: 1000 * km / EARTH_RADIUS for variable in layout.state}
    cell = np.sqrt(layout.area.mean()) / EARTH_RADIUS
    distances, neighbours = KDTree(layout.points).query(layout.points, [2, 3, 4, 5])
    sizes = torch.linalg.vector_norm(samples, dim=0).cpu().numpy()
    squares, changes = np.zeros((2, len(layout.channels)))
    for distance, neighbour in zip(distances.T, neighbours.T, strict=True):
        own = np.flatnonzero(distance < 2 * cell)
        other = neighbour[own]
        products = sum(sample[own] * sample[other] for sample in samples.cpu().numpy())
        scale = sizes[own] * sizes[other]
        squares += distance[own] ** 2 @ (scale > 0)
        changes += 2 * np.divide(scale - products, scale, 0 * scale, where=scale > 0).sum(axis=0)
    names = np.array([channel.variable.name for channel in layout.channels])
    widths = {}
    for variable in layout.state:
        mine = names == variable.name
        length = np.sqrt(squares[mine].sum() / max(changes[mine].sum(), 1e-12))
        # Rounded, so that variables that are alike share a taper.
        cells = np.clip(round(4 * lengths * length / cell) / 4, LEAST_CELLS, MOST_CELLS)
        widths[variable.name] = float(cell * cells)
    return widths


def as_tensor(matrix: sparse.csr_array, like: torch.Tensor) -> torch.Tensor:
    """A sparse tensor with the precision and device of `like`."""
    rows, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        made = torch.sparse_csr_tensor(rows, columns, values, matrix.shape, check_invariants=False)
        return made.to(like)
