"""Fine-tunes a pretrained transformer to answer yes or no about documents of any length."""

import json
import threading
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.stats import entropy
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from cohortml.registry.state import State
from cohortml.runtime.devices import device, seeded
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.runtime.progress import track
from cohortml.text.settings import TransformerSettings
from cohortml.text.windows import Cutter, Windows

try:
    import transformers
except ModuleNotFoundError:
    raise SettingsError(
        "Transformer models need an optional package: pip install transformers"
    ) from None

WARM_UP = 0.1  # of the steps, during which the learning rate rises
CLEARLY_BELOW = 0.95
# One network fills the GPU, or every core.
_DEVICE_IN_USE = threading.Lock()


class Examples(NamedTuple):
    """Documents with a yes-or-no answer and a weight each, which all their windows inherit."""

    windows: Windows
    answers: np.ndarray
    weights: np.ndarray


class Scores(NamedTuple):
    """Per document: its windows' mean probability of yes, and the share of them that say yes."""

    probabilities: np.ndarray
    votes: np.ndarray


def pretrained_cutter(settings: TransformerSettings) -> Cutter:
    tokenizer = _pretrained(transformers.AutoTokenizer, settings.name)
    if settings.window > tokenizer.model_max_length:
        raise SettingsError(
            f"'{settings.name}' reads at most {tokenizer.model_max_length} word pieces at a time. "
            "Lower the transformer's `window` to that."
        )
    return Cutter(tokenizer.backend_tokenizer.to_str(), settings.window, settings.overlap)


@dataclass(frozen=True, repr=False)
class FineTuned:
    """All that scoring needs, so that no executor downloads anything."""

    settings: TransformerSettings
    cutter: Cutter
    architecture: str
    # Half precision: a model version holds five of these for each level.
    weights: dict[str, np.ndarray]
    validation_losses: list[float]

    @classmethod
    def fit(
        cls, settings: TransformerSettings, cutter: Cutter, train: Examples, validation: Examples
    ) -> Self:
        """Keep the epoch with the lowest validation loss; the last, if `validation` is empty."""
        with seeded(0) as rng:
            network = _pretrained(
                transformers.AutoModelForSequenceClassification,
                settings.name,
                num_labels=2,
                ignore_mismatched_sizes=True,
                dtype=torch.float32,
            ).to(device())
            optimizer = torch.optim.AdamW(network.parameters(), settings.learning_rate, fused=True)
            losses: list[float] = []
            for epoch in range(settings.epochs):
                drawn = train._replace(
                    windows=train.windows.sample(settings.windows_per_document, rng)
                )
                _train_epoch(network, optimizer, drawn, epoch, settings, rng)
                if len(validation.windows):
                    losses.append(_validation_loss(network, validation, settings))
                since_best = epoch - int(np.argmin(losses)) if losses else 0
                if since_best == 0:
                    weights = {name: _halved(value) for name, value in network.state_dict().items()}
                elif since_best >= settings.patience and _has_learnt(min(losses), validation):
                    break
        return cls(settings, cutter, network.config.to_json_string(use_diff=False), weights, losses)

    def score(self, documents: Windows) -> Scores:
        windows, owners = documents.flatten()
        with _DEVICE_IN_USE:
            config = transformers.AutoConfig.for_model(**json.loads(self.architecture))
            network = transformers.AutoModelForSequenceClassification.from_config(config)
            network.load_state_dict({name: torch.tensor(own) for name, own in self.weights.items()})
            yes = _infer(network.to(device()), windows, self.settings).softmax(1)[:, 1].numpy()
            del network
        counts = np.bincount(owners)
        return Scores(np.bincount(owners, yes) / counts, np.bincount(owners, yes > 0.5) / counts)

    def to_state(self) -> State:
        return vars(self) | {"settings": self.settings.model_dump(), "cutter": asdict(self.cutter)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings, cutter = TransformerSettings(**state["settings"]), Cutter(**state["cutter"])
        return cls(
            settings, cutter, state["architecture"], state["weights"], state["validation_losses"]
        )


def _pretrained(loader: Any, name: str, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()  # it warns of the new head, which is the point
    transformers.logging.disable_progress_bar()
    try:
        return loader.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise UnavailableError(
            f"Cannot load the transformer '{name}': {str(error).splitlines()[0]}\n"
            "Give a Hugging Face name that this machine can download, or a folder with the model."
        ) from None


def _in_bfloat16(settings: TransformerSettings) -> bool:
    if settings.bfloat16 is not None:
        return settings.bfloat16
    return device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _halved(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.half() if tensor.is_floating_point() else tensor).cpu().numpy()


def _logits(network: Any, windows: list[np.ndarray]) -> torch.Tensor:
    pieces = [torch.tensor(window, dtype=torch.long, device=network.device) for window in windows]
    ids = pad_sequence(pieces, batch_first=True, padding_value=network.config.pad_token_id or 0)
    mask = pad_sequence([torch.ones_like(window) for window in pieces], batch_first=True)
    return network(input_ids=ids, attention_mask=mask).logits.float().cpu()


@torch.no_grad()
def _infer(network: Any, windows: list[np.ndarray], settings: TransformerSettings) -> torch.Tensor:
    network.eval()
    logits = torch.empty(len(windows), 2)
    by_length = torch.tensor([len(window) for window in windows]).argsort(stable=True)
    for start in range(0, len(windows), settings.batch_size):
        batch = by_length[start : start + settings.batch_size]
        logits[batch] = _logits(network, [windows[at] for at in batch])
    return logits


def _loss(logits: torch.Tensor, examples: Examples, owners: np.ndarray) -> torch.Tensor:
    answers = torch.tensor(examples.answers[owners], dtype=torch.long)
    weights = torch.tensor(examples.weights[owners] / examples.weights.mean())
    return (cross_entropy(logits, answers, reduction="none") * weights).mean()


def _validation_loss(network: Any, examples: Examples, settings: TransformerSettings) -> float:
    windows, owners = examples.windows.flatten()
    return _loss(_infer(network, windows, settings), examples, owners).item()


def _has_learnt(loss: float, examples: Examples) -> bool:
    """Fine-tuning often stays at a guess's loss for some epochs, which is no time to stop."""
    owners = examples.windows.flatten()[1]
    shares = np.bincount(examples.answers[owners].astype(int), examples.weights[owners])
    guess = entropy(shares) * examples.weights[owners].mean() / examples.weights.mean()
    return bool(loss < CLEARLY_BELOW * guess)


def _train_epoch(
    network: Any,
    optimizer: torch.optim.Optimizer,
    examples: Examples,
    epoch: int,
    settings: TransformerSettings,
    rng: np.random.Generator,
) -> None:
    network.train()
    windows, owners = examples.windows.flatten()
    starts = range(settings.batch_size, len(windows), settings.batch_size)
    batches = np.split(rng.permutation(len(windows)), starts)
    for step, batch in enumerate(track(batches, f"Fine-tuning, epoch {epoch + 1}")):
        done = (epoch + (step + 0.5) / len(batches)) / settings.epochs
        pace = min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        optimizer.param_groups[0]["lr"] = settings.learning_rate * pace
        with torch.autocast(network.device.type, torch.bfloat16, enabled=_in_bfloat16(settings)):
            logits = _logits(network, [windows[at] for at in batch])
        _loss(logits, examples, owners[batch]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
