"""An encounter's codes as one vector: an RGCN over the ICD graph, then sum and max pooling."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.data.graph import CodeGraph, CodeSets
from cohortml.outcomes.nn.rgcn import HierarchyConv, neighbourhoods
from cohortml.outcomes.settings import Network
from cohortml.registry.state import State


class CodeEncoder(nn.Module):
    seen: Tensor

    def __init__(self, graph: CodeGraph, network: Network, seen: Collection[str] = ()) -> None:
        """`seen` are the codes that the labelling scheme flags; without it no node is flagged."""
        super().__init__()
        size = network.hidden_size
        self.graph, self.network, self.size = graph, network, 2 * size
        # Small, so that a rare code stays near a new one, which has zeros.
        self.node_vectors = nn.Parameter(0.02 * torch.randn(len(graph), size))
        self.register_buffer("seen", torch.zeros(len(graph), 1))
        self.seen[graph.nodes(seen)] = 1
        layers = [HierarchyConv(size + (depth == 0), size) for depth in range(network.graph_layers)]
        for depth, layer in enumerate(layers):
            layer.start_near_identity(inherit=depth == 0)
        self.layers: Any = nn.ModuleList(layers)

    def prepare(self, encounters: Encounters) -> CodeSets:
        return CodeSets.place(encounters, self.graph)

    def forward(self, sets: CodeSets, rows: np.ndarray) -> Tensor:
        device = self.node_vectors.device
        outputs, batch = sets.nodes.take(rows).compacted()
        plan = neighbourhoods(sets.graph, outputs, len(self.layers))
        nodes = torch.cat([self.node_vectors, self.seen], dim=1)
        if len(sets.graph) > len(nodes):
            nodes = F.pad(nodes, (0, 0, 0, len(sets.graph) - len(nodes)))
        if len(plan[0].inputs) < len(nodes):
            nodes = nodes.index_select(0, torch.as_tensor(plan[0].inputs, device=device))
        for layer, near in zip(self.layers, plan, strict=True):
            nodes = layer.convolve(nodes, near).relu_()
        members = torch.as_tensor(batch.values, dtype=torch.long, device=device)
        starts = torch.as_tensor(batch.offsets[:-1], device=device)
        if nodes.is_cuda:
            # There, the gradient of `embedding_bag`'s maximum differs from run to run.
            lengths = torch.as_tensor(batch.lengths, device=device)
            largest = torch.segment_reduce(nodes[members], "max", lengths=lengths, initial=0)
        else:
            largest = F.embedding_bag(members, nodes, starts, mode="max")
        return torch.cat([F.embedding_bag(members, nodes, starts, mode="sum"), largest], dim=1)

    def blueprint(self) -> State:
        return {"nodes": self.graph.names, "network": self.network.model_dump()}

    @classmethod
    def from_blueprint(cls, blueprint: State) -> Self:
        return cls(CodeGraph(blueprint["nodes"]), Network(**blueprint["network"]))
