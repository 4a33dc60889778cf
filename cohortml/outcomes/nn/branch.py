"""An encoder and its fixed projection."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.nn.cca import Projection
from cohortml.outcomes.nn.code_encoder import CodeEncoder
from cohortml.outcomes.nn.text_encoder import TextEncoder
from cohortml.outcomes.nn.training import infer


class Branch(nn.Module):
    def __init__(self, encoder: TextEncoder | CodeEncoder, projection: Projection) -> None:
        super().__init__()
        self.encoder, self.projection = encoder, projection

    def forward(self, prepared: Any, rows: np.ndarray) -> Tensor:
        return self.projection(self.encoder(prepared, rows))

    def embed(self, encounters: Encounters) -> Tensor:
        return infer(self, self.encoder.prepare(encounters), np.arange(len(encounters)))
