"""The [outcome_training] table of cohortml.toml."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from cohortml.strict import Section

ModelName = Literal["default", "dcca", "plain", "linear", "bert"]
MODELS: tuple[ModelName, ...] = get_args(ModelName)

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
    batch_size: Count = 1024
    learning_rate: Rate = 3e-3
    epochs: Count = 12
    patience: Count = 3


class FineTuning(Section):
    head_layers: Count = 2
    dropout: float = Field(0.2, ge=0, lt=1)
    batch_size: Count = 256
    learning_rate: Rate = 1e-3
    epochs: Count = 20
    patience: Count = 3


class Grid(Section):
    """What `evaluate --grid` searches. Graph layers vary for the code view only."""

    graph_layers: tuple[Count, ...] = Field((2, 3, 4), min_length=1)
    dropout: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field((0, 0.2, 0.4), min_length=1)
    learning_rate: tuple[Rate, ...] = Field((1e-3, 1e-4, 1e-5), min_length=1)


class OutcomeTraining(Section):
    seed: int = Field(0, ge=0)
    network: Network = Network()
    dcca: Dcca = Dcca()
    fine_tuning: FineTuning = FineTuning()
    grid: Grid = Grid()
