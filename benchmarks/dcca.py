"""The outcome encoders, beside `RGCNConv` over the whole graph and `nn.LSTM` over padded blocks."""

import copy
import zipfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from benchmarks.harness import Comparison, Timing, public_data, timed
from benchmarks.studies.outcomes import pairs
from cohortml.outcomes.data.encounters import Encounters, hold_out
from cohortml.outcomes.data.graph import CodeGraph
from cohortml.outcomes.nn.cca import total_correlation
from cohortml.outcomes.nn.code_encoder import CodeEncoder
from cohortml.outcomes.nn.text_encoder import TextEncoder
from cohortml.outcomes.nn.training import batches, optimiser_for
from cohortml.outcomes.settings import Dcca, Network
from tests.reference import dcca as plain

Loss = Callable[[np.ndarray], Tensor]


def measure() -> Iterator[Comparison]:
    torch.manual_seed(0)
    yield _rgcn_step()
    nhds = hold_out(pairs("nhds-2010"), 0)[0].training
    yield _epoch(f"DCCA epoch, {len(nhds):,} NHDS encounters", nhds, 1024, target=4)
    notes = long_notes(1200)
    work = f"DCCA epoch, {len(notes):,} notes of 250 to 2,500 words"
    yield _epoch(work, notes, 400, target=3)


def _train(module: nn.Module, loss: Loss, steps: list[np.ndarray], repeats: int) -> Timing:
    """Forward, backward and Adam. The weights are put back afterwards."""
    start, optimiser = copy.deepcopy(module.state_dict()), optimiser_for(module, 1e-3)

    def run(steps: list[np.ndarray]) -> None:
        for rows in steps:
            optimiser.zero_grad()
            loss(rows).backward()
            optimiser.step()

    run(steps[:1])
    timing = timed(partial(run, steps), repeats)
    module.load_state_dict(start)
    return timing


def _encounters(texts: list, codes: list) -> Encounters:
    ids = [str(row) for row in range(len(codes))]
    columns = {"encounter_id": ids, "patient_id": ids, "text": pa.array(texts, pa.string())}
    return Encounters.read(pa.table(columns | {"codes": codes}), max_words=2500)


def _rgcn_step() -> Comparison:
    with zipfile.ZipFile(public_data() / "icd-code-lists" / "cms_2026_dx.zip") as archive:
        lines = archive.read("icd10cm_codes_2026.txt").decode("latin-1").splitlines()
    codes = [f"ICD10CM:{line.split()[0]}" for line in lines]
    drawn = np.random.default_rng(0).choice(codes, (400, 12)).tolist()
    encoder, rows = CodeEncoder(CodeGraph.of_codes(codes), Network()), np.arange(len(drawn))
    sets, edges = (
        encoder.prepare(_encounters([None] * len(drawn), drawn)),
        plain.edge_list(encoder.graph),
    )
    sides = partial(encoder, sets), partial(plain.encode_codes, encoder, edges, sets)
    with torch.no_grad():
        torch.testing.assert_close(*(side(rows) for side in sides), rtol=1e-3, atol=1e-4)
    ours, theirs = (
        _train(encoder, lambda rows, side=side: side(rows).square().mean(), [rows], 3)
        for side in sides
    )
    work = f"RGCN training step, ICD-10-CM ({len(encoder.graph):,} nodes, {len(edges[1]):,} edges)"
    return Comparison(work, ours, theirs, target=8)


def long_notes(count: int) -> Encounters:
    """CodiEsp's words and codes, with lengths spread evenly and no block repeated."""
    cases, random = pairs("codiesp"), np.random.default_rng(0)
    words = np.array(cases.text.words, object)[cases.text.ids]
    texts = [" ".join(random.choice(words, length)) for length in random.integers(250, 2501, count)]
    rows = cases.codes.take(random.integers(len(cases), size=count))
    codes = np.split(np.array(cases.code_names)[rows.values], rows.offsets[1:-1])
    return _encounters(texts, [own.tolist() for own in codes])


def _epoch(work: str, encounters: Encounters, batch_size: int, target: float) -> Comparison:
    network, dcca, random = Network(), Dcca(), np.random.default_rng(0)
    words = encounters.text.words
    vectors = random.normal(0, 0.3, (len(words), network.word_size)).astype(np.float32)
    text = TextEncoder(words, vectors, network)
    codes = CodeEncoder(CodeGraph.of_codes(encounters.code_counts()), network)
    blocks, padded = text.prepare(encounters), plain.padded_words(text, encounters)
    sets, edges = codes.prepare(encounters), plain.edge_list(codes.graph)

    def ours(rows: np.ndarray) -> Tensor:
        sides = text(blocks, rows), codes(sets, rows)
        return -total_correlation(*sides, dcca.dimensions, dcca.ridge)

    def theirs(rows: np.ndarray, masked: bool = False) -> Tensor:
        sides = (
            plain.encode_text(text, padded, rows, masked),
            plain.encode_codes(codes, edges, sets, rows),
        )
        return -total_correlation(*sides, dcca.dimensions, dcca.ridge)

    steps = batches(random.permutation(len(encounters)), batch_size)
    # Equal to the masked form, and timed against the unmasked one, which is the faster of the two.
    with torch.no_grad():
        torch.testing.assert_close(ours(steps[0]), theirs(steps[0], True), rtol=1e-3, atol=0)
    both = nn.ModuleList([text, codes])
    return Comparison(work, _train(both, ours, steps, 1), _train(both, theirs, steps, 1), target)
