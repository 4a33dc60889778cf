"""The paper's encoders as plain library calls, on the weights of ours."""

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence
from torch_geometric.nn import RGCNConv, global_add_pool, global_max_pool

from cohortml.outcomes.data.graph import JUMP, ROOT, TREE, parent_of
from cohortml.outcomes.nn.rgcn import DOWN, RELATIONS, UP
from tests.text.spelling import spell


def edge_list(graph):
    edges = []
    for node, name in enumerate(graph.names):
        line = []
        while name != ROOT:
            name = parent_of(name)
            line.insert(0, graph.index[name])
        joins = [(level, JUMP) for level in range(len(line))]
        for level, kind in [*joins, (len(line) - 1, TREE)] if line else []:
            edges.append((line[level], node, DOWN, level, kind))
            if node < graph.known:
                edges.append((node, line[level], UP, level, kind))
    columns = np.array(edges).T
    types = np.ravel_multi_index(tuple(columns[2:]), RELATIONS)
    return torch.tensor(columns[:2]), torch.tensor(types)


def encode_codes(encoder, edges, sets, rows):
    """`RGCNConv` over the whole graph, in every layer."""
    nodes = torch.cat([encoder.node_vectors, encoder.seen], dim=1)
    nodes = torch.cat([nodes, torch.zeros(len(sets.graph) - len(nodes), nodes.shape[1])])
    for layer in encoder.layers:
        nodes = RGCNConv.forward(layer, nodes, *edges).relu()
    batch = sets.nodes.take(rows)
    members = nodes[batch.values]
    owners = torch.arange(len(rows)).repeat_interleave(torch.tensor(batch.lengths))
    return torch.cat([global_add_pool(members, owners), global_max_pool(members, owners)], dim=1)


def padded_words(encoder, encounters):
    """[encounter, word], and each encounter's length."""
    lengths, size = encounters.text.lengths, encoder.network.block_words
    words = torch.zeros(len(lengths), -(-lengths.max() // size) * size, dtype=torch.long)
    for row, length in enumerate(lengths):
        spelt = spell(encounters.text, row)
        words[row, :length] = torch.tensor([encoder.numbers.get(word, 0) for word in spelt])
    return words, torch.tensor(lengths)


def encode_text(encoder, padded, rows, masked=True):
    """`nn.LSTM` over every block, padded to the batch's longest document.

    Unmasked, it reads the padding as the paper's does. That is faster, but gives other results.
    """
    size, lengths = encoder.network.block_words, padded[1][rows]
    counts = -(-lengths // size)
    words = padded[0][rows, : counts.max() * size]
    block_lengths = (lengths[:, None] - torch.arange(0, words.shape[1], size)).clamp(1, size)

    def final_states(lstm, inputs, lengths):
        if masked:
            inputs = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
        return torch.cat(lstm(inputs)[1][0].unbind(), dim=1)

    vectors = torch.nn.functional.embedding(words.reshape(-1, size), encoder.embeddings)
    blocks = final_states(encoder.within_blocks, vectors, block_lengths.flatten())
    return final_states(encoder.across_blocks, blocks.view(len(rows), -1, encoder.size), counts)
