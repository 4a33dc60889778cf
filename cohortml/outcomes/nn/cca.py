"""Canonical correlation between two views: as a loss, and as fixed projections.

Covariances get a ridge in proportion to each variance, and are whitened by Cholesky factors in
double precision. Only singular values are differentiated, so no gradient divides by a gap between
eigenvalues: repeated rows, dead units and batches smaller than the latent size are all safe.
"""

from typing import Self

import torch
from torch import Tensor, nn

# Added to each variance, so that a unit that barely moves is not blown up to look like a signal.
FLOOR = 1e-5


def _scale(rows: Tensor) -> Tensor:
    return torch.rsqrt(rows.var(dim=0, correction=0) + FLOOR)


def _whiten(rows: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """The rows centred, and the matrix that gives them unit covariance."""
    centred = rows.double() - rows.double().mean(dim=0)
    covariance = centred.T @ centred / len(rows)
    ridged = covariance + torch.diag(ridge * covariance.diagonal() + FLOOR)
    factor = torch.linalg.cholesky(ridged, upper=True)
    identity = torch.eye(len(factor), dtype=factor.dtype, device=factor.device)
    return centred, torch.linalg.solve_triangular(factor, identity, upper=True)


def _whitened_cross(left: Tensor, right: Tensor, ridge: float) -> tuple[Tensor, Tensor, Tensor]:
    (left, whiten_left), (right, whiten_right) = _whiten(left, ridge), _whiten(right, ridge)
    return whiten_left.T @ (left.T @ right / len(left)) @ whiten_right, whiten_left, whiten_right


def total_correlation(left: Tensor, right: Tensor, dimensions: int, ridge: float) -> Tensor:
    """The sum of the largest canonical correlations. In-sample: noise scores well too."""
    return torch.linalg.svdvals(_whitened_cross(left, right, ridge)[0])[:dimensions].sum()


class Projection(nn.Module):
    """An affine map that training does not change."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, mean: Tensor, matrix: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("matrix", matrix.to(mean.dtype).contiguous())

    @classmethod
    def standardising(cls, rows: Tensor) -> Self:
        return cls(rows.mean(dim=0), torch.diag(_scale(rows)))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.matrix


def canonical_projections(
    left: Tensor, right: Tensor, dimensions: int, ridge: float
) -> tuple[Projection, Projection]:
    cross, whiten_left, whiten_right = _whitened_cross(left, right, ridge)
    u, _, v_transposed = torch.linalg.svd(cross, full_matrices=False)
    return (
        Projection(left.mean(dim=0), whiten_left @ u[:, :dimensions]),
        Projection(right.mean(dim=0), whiten_right @ v_transposed[:dimensions].T),
    )


def paired_correlation(left: Tensor, right: Tensor) -> float:
    """The sum over columns of Pearson's correlation, for rows projected by others' projections."""
    left, right = ((rows - rows.mean(dim=0)) * _scale(rows) for rows in (left, right))
    return float((left * right).mean(dim=0).sum())
