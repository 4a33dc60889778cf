"""Relational graph convolution over the ICD graph, computed only where a batch needs it.

Ancestors are few. They are transformed before their messages go down, and messages going up are
averaged before they are transformed, so a layer is one sparse product each way whatever the number
of relations.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.nn import RGCNConv

from cohortml.outcomes.data.graph import JUMP, LEVELS, CodeGraph

DOWN, UP = 0, 1
# Relations are numbered as the cells of an array of this shape: [direction, level, kind of edge].
RELATIONS = (2, LEVELS, 2)
BASES = 4


class _Edges:
    """A sparse matrix that multiplies tensors."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix

    @cached_property
    def transposed(self) -> "_Edges":
        return _Edges(self.matrix.T.tocsr())

    def times(self, dense: Tensor) -> Tensor:
        columns, offsets, weights = (
            torch.as_tensor(part, device=dense.device)
            for part in (self.matrix.indices, self.matrix.indptr, self.matrix.data)
        )
        return F.embedding_bag(
            columns,
            dense.detach().contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=weights,
            include_last_offset=True,
        )


class _Send(torch.autograd.Function):
    """`embedding_bag` is torch's fastest sparse product, but its own gradient sorts every edge."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, edges: _Edges) -> Tensor:
        ctx.edges = edges
        return edges.times(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.edges.transposed.times(gradient), None


def _both_kinds(nodes: np.ndarray) -> np.ndarray:
    return (2 * nodes[:, None] + np.arange(2)).ravel()


def _columns(matrix: sparse.csr_array, kept: np.ndarray) -> _Edges:
    """`matrix[:, kept]`, quicker for knowing that the other columns are empty."""
    places = np.empty(matrix.shape[1], matrix.indices.dtype)
    places[kept] = np.arange(len(kept))
    parts = (matrix.data, places[matrix.indices], matrix.indptr)
    return _Edges(sparse.csr_array(parts, (matrix.shape[0], len(kept))))


class Neighbourhood:
    """All that one layer needs to compute the nodes `outputs`, which are in ascending order."""

    def __init__(self, graph: CodeGraph, outputs: np.ndarray) -> None:
        def by_level(nodes: np.ndarray) -> tuple[np.ndarray, list[int]]:
            levels = graph.levels[nodes]
            return nodes[np.argsort(levels, kind="stable")], np.bincount(levels).tolist()

        down = graph.downward[outputs]
        senders, self.senders_by_level = by_level(np.flatnonzero(np.bincount(down.indices // 2)))
        has_children = np.diff(graph.upward.indptr)[2 * outputs] > 0
        receivers, self.receivers_by_level = by_level(outputs[has_children])
        up = graph.upward[_both_kinds(receivers)]

        needed = np.zeros(len(graph), bool)
        needed[outputs] = needed[senders] = needed[up.indices] = True
        self.inputs = np.flatnonzero(needed)
        places = np.cumsum(needed) - 1
        self.outputs = torch.from_numpy(places[outputs])
        self.senders = torch.from_numpy(places[senders])
        self.receivers = torch.from_numpy(np.searchsorted(outputs, receivers))
        self.down = _columns(down, _both_kinds(senders))
        self.up = _columns(up, self.inputs)


@lru_cache(maxsize=2)
def _whole(graph: CodeGraph) -> Neighbourhood:
    return Neighbourhood(graph, np.arange(len(graph)))


def neighbourhoods(graph: CodeGraph, outputs: np.ndarray, layers: int) -> list[Neighbourhood]:
    """What each layer must compute, first to last, for the last to give `outputs`."""
    found = []
    for _ in range(layers):
        found.append(_whole(graph) if len(outputs) == len(graph) else Neighbourhood(graph, outputs))
        outputs = found[-1].inputs
    return found[::-1]


def _level_by_level(rows: Tensor, sizes: list[int], weights: Tensor) -> Tensor:
    return torch.cat([a @ b for a, b in zip(rows.split(sizes), weights.unbind(), strict=False)])


class HierarchyConv(RGCNConv):
    """`RGCNConv`'s parameters and results, given a `Neighbourhood` in place of an edge list."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, int(np.prod(RELATIONS)), num_bases=BASES)

    @torch.no_grad()
    def start_near_identity(self, inherit: bool) -> None:
        """Pass each node on much as it is, and with `inherit` add its ancestors below the system.

        A code then starts as the sum of its prefixes, and shares what is learnt about them from
        the first step. From random weights, that takes many more labels.
        """
        identity = torch.eye(self.in_channels, self.out_channels)
        self.root.copy_(identity)
        self.comp *= 0.3
        if inherit:
            self.weight[0] = identity
            self.comp.view(*RELATIONS, BASES)[DOWN, 2:, JUMP, 0] = 1

    def convolve(self, nodes: Tensor, near: Neighbourhood) -> Tensor:
        """From a row for each of `near.inputs` to a row for each of its outputs."""
        inputs, outputs, device = self.in_channels, self.out_channels, nodes.device
        weights = (self.comp @ self.weight.flatten(1)).view(*RELATIONS, inputs, outputs)
        whole = len(near.outputs) == len(nodes)
        own = nodes if whole else nodes.index_select(0, near.outputs.to(device))
        result = torch.addmm(self.bias, own, self.root)
        if near.senders_by_level:
            senders = nodes.index_select(0, near.senders.to(device))
            side_by_side = weights[DOWN].transpose(1, 2).flatten(2)
            messages = _level_by_level(senders, near.senders_by_level, side_by_side)
            result += _Send.apply(messages.view(-1, outputs), near.down)
        if near.receivers_by_level:
            means = _Send.apply(nodes, near.up).view(-1, 2 * inputs)
            messages = _level_by_level(means, near.receivers_by_level, weights[UP].flatten(1, 2))
            result.index_add_(0, near.receivers.to(device), messages)
        return result
