import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from cohortml.outcomes.data.graph import CodeGraph
from cohortml.outcomes.data.ragged import Ragged
from cohortml.outcomes.nn.code_encoder import CodeEncoder
from cohortml.outcomes.nn.lstm import BiLSTM
from cohortml.outcomes.nn.text_encoder import Blocks, TextEncoder
from cohortml.outcomes.settings import Network
from tests.outcomes.stays import encounters_of
from tests.reference import dcca as plain

KNOWN = [
    ["ICD9CM:7455", "ICD9CM:V270", "ICD9PROC:3552"],
    ["ICD10CM:Q211", "ICD10CM:Q2110", "ICD10CM:S72001A"],
    ["ICD10PCS:02Q5", "ICD10PCS:02Q50ZZ", "ICD10CM:V270"],
    ["SNOMED:70142008", "ICD9CM:74510"],
    ["ICD9CM:7455"],
]
# Under a leaf, under new prefixes, in a new system, and an inner node that was never a code.
NEW = [["ICD9CM:74551", "ICD10CM:U071"], ["CPT:93580", "ICD10CM:Q21"], ["ICD10CM:U099"]]


def assert_same_outputs_and_gradients(module, ours, theirs):
    assert_close(ours, theirs, rtol=1e-4, atol=1e-5)
    direction, weights = torch.randn_like(ours), list(module.parameters())
    gradients = [torch.autograd.grad(output, weights, direction) for output in (ours, theirs)]
    assert all(gradient.any() for gradient in gradients[1])
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


def code_encoder(layers=3):
    torch.manual_seed(0)
    graph = CodeGraph.of_codes({code for codes in KNOWN for code in codes})
    encoder = CodeEncoder(graph, Network(hidden_size=8, graph_layers=layers), seen=KNOWN[0])
    for weights in encoder.parameters():
        torch.nn.init.normal_(weights, std=0.25)
    return encoder


def coded(encoder, codes):
    return encoder.prepare(encounters_of([None] * len(codes), codes))


def test_a_code_hangs_under_its_prefixes_within_its_own_system():
    graph = CodeGraph.of_codes(["ICD9CM:V270", "ICD10CM:V270", "SNOMED:70142008"])

    def ancestors(name):
        return sorted(graph.names[node] for node in graph.ancestors[[graph.index[name]]].indices)

    assert ancestors("ICD9CM:V270") == ["", "ICD9CM:", "ICD9CM:V", "ICD9CM:V2", "ICD9CM:V27"]
    assert ancestors("SNOMED:70142008") == ["", "SNOMED:"]


@pytest.mark.parametrize("layers", [1, 2, 3, 4])
@pytest.mark.parametrize(("codes", "rows"), [(KNOWN, [4, 2]), (KNOWN + NEW, [0, 1, 3, 5, 6])])
def test_the_code_encoder_equals_rgcnconv(layers, codes, rows):
    encoder, rows = code_encoder(layers), np.array(rows)
    sets = coded(encoder, codes)
    theirs = plain.encode_codes(encoder, plain.edge_list(sets.graph), sets, rows)
    assert_same_outputs_and_gradients(encoder, encoder(sets, rows), theirs)


def test_a_new_code_changes_no_other_encounter():
    encoder = code_encoder()
    together = encoder(coded(encoder, KNOWN + NEW), np.arange(8))
    for row, codes in enumerate(KNOWN + NEW):
        assert_close(encoder(coded(encoder, [codes]), np.arange(1))[0], together[row])


def test_a_new_code_takes_after_its_ancestors():
    encoder = code_encoder()
    sets = coded(encoder, [["ICD10CM:Q2111"], ["ICD10CM:Q2112"], ["ICD10CM:S7211"]])
    secundum, foramen, fracture = encoder(sets, np.arange(3))
    assert_close(secundum, foramen)
    assert not torch.allclose(secundum, fracture, atol=1e-3)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_text_encoder_equals_lstm_over_padded_blocks(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    random, words = np.random.default_rng(0), [f"w{number}" for number in range(40)]
    lengths = [1, 6, 7, 8, 14, *random.integers(1, 400, 70)]
    texts = [" ".join(random.choice([*words, "unknown"], length)) for length in lengths]
    encounters = encounters_of([*texts, texts[-1]], [None] * (len(texts) + 1))
    vectors = random.normal(size=(40, 10)).astype(np.float32)
    encoder = TextEncoder(words, vectors, Network(word_size=10, hidden_size=12, block_words=7))
    rows = random.permutation(len(encounters))
    theirs = plain.encode_text(encoder, plain.padded_words(encoder, encounters), rows)
    assert_same_outputs_and_gradients(encoder, encoder(encoder.prepare(encounters), rows), theirs)


def test_the_form_for_cuda_equals_the_compiled_one_even_where_gates_saturate():
    torch.manual_seed(0)
    lstm, table = BiLSTM(4, 3), torch.randn(5, 4) * torch.tensor([[1], [1], [1], [10], [100]])
    sequences = Ragged.of_lengths(np.array([0, 1, 2, 3, 4, 4, 0, 2], np.int32), np.array([2, 5, 1]))
    ours, theirs = lstm.compiled(table, sequences), lstm.packed(table, sequences)
    assert_same_outputs_and_gradients(lstm, ours, theirs)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
@pytest.mark.parametrize("view", ["text", "codes"])
def test_an_encoder_gives_on_cuda_what_it_does_on_the_cpu(view):
    encoder, rows = code_encoder(), np.arange(8)
    if view == "text":
        vectors = np.random.default_rng(0).normal(size=(3, 10)).astype(np.float32)
        encoder = TextEncoder(["ab", "cd", "ef"], vectors, Network(word_size=10, block_words=7))
    texts = ["ab cd cd ef gh " * times for times in range(1, 9)]
    prepared = encoder.prepare(encounters_of(texts, KNOWN + NEW))

    def results(module):
        output = module(prepared, rows)
        return output, *torch.autograd.grad(output.square().sum(), list(module.parameters()))

    here = results(encoder)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        there = results(copy.deepcopy(encoder).cuda())
    assert_close(there, here, rtol=1e-3, atol=1e-3, check_device=False)


def test_a_repeated_block_is_kept_once():
    documents = Ragged.of_lengths(np.array([1, 2, 1, 2, 1, 1, 2]), np.array([5, 2]))
    blocks = Blocks.cut(documents, size=2)
    assert blocks.words.values.tolist() == [1, 2, 1]
    assert blocks.documents.values.tolist() == [0, 0, 1, 0]
    assert blocks.documents.lengths.tolist() == [3, 1]
