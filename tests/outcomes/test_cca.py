import numpy as np
import pytest
import torch
from scipy import linalg

from cohortml.outcomes.nn.cca import canonical_projections, paired_correlation, total_correlation


def linear_views(rows, seed=0):
    random = np.random.default_rng(seed)
    shared = random.normal(size=(rows, 3))
    return [
        torch.tensor(shared @ random.normal(size=(3, size)) + random.normal(2, 1, (rows, size)))
        for size in (6, 5)
    ]


def closed_form(left, right):
    centred = [view.numpy() - view.numpy().mean(axis=0) for view in (left, right)]
    return np.sort(np.cos(linalg.subspace_angles(*centred)))[::-1]


@pytest.mark.parametrize("dimensions", [1, 3, 5, 20])
def test_the_loss_equals_closed_form_cca(dimensions):
    views = linear_views(500)
    expected = closed_form(*views)[:dimensions].sum()
    assert float(total_correlation(*views, dimensions, ridge=0)) == pytest.approx(expected, 1e-4)


def test_projections_are_white_and_correlate_pair_by_pair():
    views = linear_views(500)
    left, right = (p(v) for p, v in zip(canonical_projections(*views, 3, 0), views, strict=True))
    np.testing.assert_allclose(left.T @ left / 500, np.eye(3), atol=1e-4)
    np.testing.assert_allclose(left.T @ right / 500, np.diag(closed_form(*views)[:3]), atol=1e-4)


def test_the_gradient_is_right():
    views = [view.requires_grad_() for view in linear_views(20)]
    assert torch.autograd.gradcheck(lambda *views: total_correlation(*views, 3, 0.01), views)


@pytest.mark.parametrize(
    "rows",
    [torch.eye(8)[:3], torch.ones(1, 8), torch.zeros(50, 8), torch.eye(8).repeat(9, 1) * 1e6],
    ids=["smaller than the latent size", "one row", "dead units", "repeated eigenvalues"],
)
def test_degenerate_batches_give_finite_gradients(rows):
    left = rows.clone().requires_grad_()
    loss = total_correlation(left, rows, 5, ridge=1e-4)
    loss.backward()
    assert 0 <= loss <= 5
    assert left.grad.isfinite().all()


def test_noise_correlates_in_sample_but_not_held_out():
    torch.manual_seed(0)
    training, held_out = torch.randn(2, 60, 30), torch.randn(2, 2000, 30)
    projections = canonical_projections(*training, 10, 1e-4)
    assert total_correlation(*training, 10, 1e-4) > 8
    assert (
        abs(paired_correlation(*(p(v) for p, v in zip(projections, held_out, strict=True)))) < 0.3
    )
