"""The wet points, the mesh over them, and the geometry of the edges between."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from halocline.data.layout import Layout
from halocline.grid.horizontal import Floats
from halocline.grid.mesh import Edges, Mesh

GRID_NEIGHBOURS = [(north, east) for north in (-1, 0, 1) for east in (-1, 0, 1) if north or east]
_COMPASS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
DIRECTIONS = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """A *stencil* is a matrix with one row for each node and direction, node by node."""

    layout: Layout
    mesh: Mesh

    @cached_property
    def grid_stencil(self) -> sparse.sparray:
        """Each point's eight neighbours. Land and the world beyond the rim count as nothing."""
        count = len(self.layout.points)
        index = np.pad(self.layout.point_map, 1, constant_values=-1)
        if self.layout.grid.periodic:
            index[:, [0, -1]] = index[:, [-2, 1]]
        row, column = np.nonzero(self.layout.columns)
        neighbours = [index[row + 1 + j, column + 1 + i] for j, i in GRID_NEIGHBOURS]
        found = np.stack(neighbours, axis=1).ravel()
        (slots,) = np.nonzero(found >= 0)
        return sparse.csr_array((np.ones(len(slots)), (slots, found[slots])), (len(found), count))

    @cached_property
    def mesh_stencil(self) -> sparse.sparray:
        """For each point of the compass, the neighbours that way, and the nodes about twice as
        far. Long edges of the multi-mesh count among the latter."""
        nodes, (senders, receivers) = self.mesh.nodes, self.mesh.edges
        count = len(nodes)
        offsets = local_offsets(nodes[senders], nodes[receivers])
        short = np.linalg.norm(offsets, axis=1) < 1.3 * self.mesh.longest_edge
        headings = offsets[:, :2] / np.linalg.norm(offsets[:, :2], axis=1, keepdims=True)
        # Squared cosines of the four directions add to one; six neighbours share the four.
        shares = (headings @ _COMPASS.T).clip(min=0) ** 2 * 4 / 6

        def matrix(weights: Floats) -> sparse.sparray:
            kept = weights > 0.01
            return sparse.csr_array(
                (weights[kept], (receivers[kept], senders[kept])), (count, count)
            )

        near = [matrix(share * short) for share in shares.T]
        far = [
            step @ step + matrix(share * ~short) / 4
            for step, share in zip(near, shares.T, strict=True)
        ]
        by_direction = sparse.vstack(near + far, format="csr")
        return by_direction[np.arange(by_direction.shape[0]).reshape(-1, count).T.ravel()]

    @cached_property
    def interpolation(self) -> sparse.sparray:
        """From nodes to points, linearly within each triangle."""
        corners = self.mesh.nodes[self.mesh.corners].swapaxes(1, 2)
        weights = np.linalg.solve(corners, self.layout.points[..., None])[..., 0].clip(min=0)
        weights /= weights.sum(axis=1, keepdims=True)
        senders, receivers = self.mesh.to_points()
        return sparse.csr_array((weights.ravel(), (receivers, senders)))

    @cached_property
    def pooling(self) -> sparse.sparray:
        """From points to nodes: a mean, which fades where a node has almost no sea."""
        weights = self.interpolation.T
        return sparse.diags_array(1 / weights.sum(axis=1).clip(min=1)) @ weights


def local_offsets(senders: Floats, receivers: Floats) -> Floats:
    """Where each sender lies as seen from its receiver: east, north and up."""
    longitude = np.arctan2(receivers[:, 1], receivers[:, 0])
    east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros_like(longitude)], axis=1)
    frame = np.stack([east, np.cross(receivers, east), receivers], axis=1)
    return np.einsum("eax,ex->ea", frame, senders - receivers)


def edge_features(edges: Edges, senders: Floats, receivers: Floats) -> Floats:
    """GraphCast's four: length and local offset, in units of the longest edge."""
    offsets = local_offsets(senders[edges.senders], receivers[edges.receivers])
    length = np.linalg.norm(offsets, axis=1, keepdims=True)
    return np.c_[length, offsets] / length.max()


def position_features(positions: Floats) -> Floats:
    """GraphCast's three: the sine of latitude, and the cosine and sine of longitude."""
    longitude = np.arctan2(positions[:, 1], positions[:, 0])
    return np.c_[positions[:, 2], np.cos(longitude), np.sin(longitude)]
