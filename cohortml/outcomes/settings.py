"""The [outcome_training] table of cohortml.toml."""

from typing import Annotated

from pydantic import Field

from cohortml.config.strict import Section
from cohortml.models.names import OutcomeModelName
from cohortml.text.settings import TransformerSettings

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0)]


class Network(Section):
    word_size: Count = 100
    hidden_size: Count = 32
    block_words: Count = 30
    graph_layers: Count = 3
    # Train with some codes marked as unseen, so that the network learns how far to trust new ones.
    labelling: bool = True


class Dcca(Section):
    dimensions: Count = 20
    # A share of each variance. Much less gives long projections, and fine-tuning then lurches.
    ridge: Rate = 1e-2
    batch_size: int = Field(1024, ge=32)
    learning_rate: Rate = 1e-3
    epochs: Count = 30
    patience: Count = 2
    # In the `dcca` model, the text view also learns from the risks that the code view gives.
    distillation: bool = Field(True, alias="teaching")


class FineTuning(Section):
    head_layers: Count = 2
    dropout: float = Field(0.2, ge=0, lt=1)
    batch_size: Count = 256
    learning_rate: Rate = 2e-3
    epochs: Count = 20
    patience: Count = 3


class BertSettings(TransformerSettings):
    name: str = "google-bert/bert-base-uncased"
    windows_per_document: Count | None = 2
    epochs: Count = 3
    patience: Count = 1


class Grid(Section):
    """What `evaluate --grid` searches. Graph layers vary for the code view only."""

    graph_layers: tuple[Count, ...] = Field((2, 3, 4), min_length=1)
    dropout: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field((0, 0.2, 0.4), min_length=1)
    learning_rate: tuple[Rate, ...] = Field((1e-3, 1e-4, 1e-5), min_length=1)


class Experiments(Section):
    """What `evaluate` runs."""

    # How many of the five folds of patients are tested.
    folds: int = Field(5, ge=1, le=5)
    # Codes are dealt into `code_folds` folds, and this many take a turn at being unseen.
    unseen_folds: int = Field(3, ge=0)
    code_folds: int = Field(20, ge=3)


class OutcomeTraining(Section):
    model: OutcomeModelName = "default"
    seed: int = Field(0, ge=0)
    # Of encounters with the outcome, and of those without.
    min_events: int = Field(30, ge=10)
    # The driver holds a weighted sample of at most this many encounters and this much text.
    max_encounters: int = Field(200_000, ge=300)
    max_text_megabytes: Rate = 400
    network: Network = Network()
    dcca: Dcca = Dcca()
    fine_tuning: FineTuning = FineTuning()
    grid: Grid = Grid()
    experiments: Experiments = Experiments()
    bert: BertSettings = BertSettings()
