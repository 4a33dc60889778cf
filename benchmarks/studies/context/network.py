"""The reader's classifier in PyTorch, and its weights in the form that the package reads."""

from collections import Counter

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from cohortml.text.mentions.inputs import (
    CLASSES,
    NUMBER,
    UNKNOWN,
    WINDOW,
    cue_traits,
    word_families,
)
from cohortml.text.mentions.network import HIDDEN, STATE
from cohortml.text.mentions.status import Context, NoteSection

WIDTH = 48
EPOCHS, BATCH, LEARNING_RATE, WEIGHT_DECAY, SMOOTHING = 12, 96, 0.014, 0.05, 0.03
FEWEST_USES = 3
# The rules were developed on some of the examples and label others, so their answer is often
# hidden. So is a word, which leaves its family and its cue.
CONTEXT_DROPOUT, WORD_DROPOUT, DROPOUT = 0.25, 0.15, 0.2


class Network(nn.Module):
    def __init__(self, vocabulary: list[str]) -> None:
        super().__init__()
        self.vocabulary, self.traits = vocabulary, torch.tensor(cue_traits())
        self.word = _table(len(vocabulary), WIDTH, 0.05)
        self.word.weight.data[UNKNOWN], self.word.padding_idx = 0, UNKNOWN
        self.family = _table(max(word_families().values()) + 1, WIDTH, 0.3)
        self.cue = _table(self.traits.shape[1], WIDTH, 0.2)
        self.sides = nn.ModuleList(nn.GRU(WIDTH, STATE, batch_first=True) for _ in range(2))
        self.of_states = nn.Linear(2 * STATE, HIDDEN, bias=False)
        self.of_context = _table(len(Context), HIDDEN, 0.3)
        self.of_section = _table(len(NoteSection), HIDDEN, 0.1)
        self.output = nn.Linear(HIDDEN, len(CLASSES))

    def encode(self, examples: pd.DataFrame) -> list[Tensor]:
        rows = {word: row for row, word in enumerate(self.vocabulary)}
        families = word_families()
        # By example, side and place. Place 0 is the edge.
        codes = np.zeros((len(examples), 2, WINDOW + 1, 3), int)
        lengths = examples[["left", "right"]].map(len).to_numpy()
        for (example, side), words in np.ndenumerate(examples[["left", "right"]].to_numpy()):
            for place, (word, entry) in enumerate(words, 1):
                row = NUMBER if word[0] in "0123456789" else rows.get(word, UNKNOWN)
                codes[example, side, place] = row, families.get(word, 0), entry
        rest = (examples[name].to_numpy(int) for name in ("context", "section"))
        return [torch.tensor(own) for own in (codes, lengths, *rest)]

    def forward(self, codes: Tensor, lengths: Tensor, context: Tensor, section: Tensor) -> Tensor:
        cues, states = self.traits @ self.cue.weight, []
        for side, gru in enumerate(self.sides):
            word, family, entry = codes[:, side, : int(lengths[:, side].max()) + 1].unbind(-1)
            vectors = self.word(self._hide(word, WORD_DROPOUT)) + self.family(family) + cues[entry]
            outputs, _ = gru(dropout(vectors, DROPOUT, self.training))
            states.append(outputs[torch.arange(len(codes)), lengths[:, side]])
        hidden = self.of_states(dropout(torch.cat(states, 1), DROPOUT, self.training))
        hidden += self.of_context(self._hide(context, CONTEXT_DROPOUT)) + self.of_section(section)
        scores: Tensor = self.output(dropout(hidden.relu(), DROPOUT, self.training))
        return scores

    def _hide(self, rows: Tensor, share: float) -> Tensor:
        return rows * (torch.rand(rows.shape) >= share) if self.training else rows

    def stored(self) -> dict[str, np.ndarray]:
        own = {name: value.numpy() for name, value in self.state_dict().items()}

        def by_side(name: str) -> np.ndarray:
            return np.stack([own[f"sides.{side}.{name}_l0"].T for side in range(2)])

        tables = ("word", "family", "cue", "of_context", "of_section")
        weights = {name: own[f"{name}.weight"] for name in tables} | {
            "input": by_side("weight_ih"),
            "input_bias": by_side("bias_ih"),
            "recurrent": np.hstack([by_side("weight_hh"), by_side("bias_hh")[:, None]]),
            "of_states": own["of_states.weight"].T,
            "output": np.vstack([own["output.weight"].T, own["output.bias"]]),
        }
        return {name: value.astype(np.float16, order="C") for name, value in weights.items()}


def stored(networks: list[Network]) -> dict[str, np.ndarray]:
    each = [network.stored() for network in networks]
    weights = {name: np.stack([own[name] for own in each]) for name in each[0]}
    return weights | {"vocabulary": np.array(networks[0].vocabulary)}


def _table(rows: int, width: int, sd: float) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=sd)
    return table


def fit(examples: pd.DataFrame, vocabulary: list[str], seed: int) -> Network:
    torch.manual_seed(seed)
    network = Network(vocabulary)
    inputs, labels = network.encode(examples), torch.tensor(examples["label"].to_numpy())
    steps = -(-len(labels) // BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, EPOCHS * steps, pct_start=0.15
    )
    for _ in range(EPOCHS):
        # Sentences of about one length share a batch, which spares padding.
        batches = (inputs[1].amax(1) + 6 * torch.rand(len(labels))).argsort().split(BATCH)
        for rows in (batches[number] for number in torch.randperm(steps)):
            scores = network(*(own[rows] for own in inputs))
            optimiser.zero_grad()
            torch.autograd.backward(cross_entropy(scores, labels[rows], label_smoothing=SMOOTHING))
            optimiser.step()
            schedule.step()
    return network.eval()


def choose_vocabulary(examples: pd.DataFrame) -> list[str]:
    """Only words of the written sentences and the families: none is taken from a public corpus."""
    words = [[word for word, _ in sides] for sides in examples["left"] + examples["right"]]
    uses = Counter(word for own in words for word in own)
    is_written = examples["source"].str.startswith("writer")
    ours = {word for own, kept in zip(words, is_written, strict=True) if kept for word in own}
    known = sorted(w for w in ours | set(word_families()) if uses[w] >= FEWEST_USES)
    return ["", "0", *(word for word in known if word.isprintable() and not word[0].isdigit())]
