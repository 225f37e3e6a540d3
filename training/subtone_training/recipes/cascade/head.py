"""A logistic regression on a transformer's features."""

import numpy as np
import torch
from numpy.typing import NDArray

from subtone_training.data.tagged_texts import TaggedTexts
from subtone_training.recipes.cascade.loss import label_loss, minimize
from subtone_workers.core.runners.cascade.teacher import Head

_ROWS_AT_ONCE = 8192
_STEPS = 100


def fit_head(features: NDArray[np.float32], data: TaggedTexts, penalty: float = 0.03) -> Head:
    """`penalty` weighs half the squared weights against the summed loss, as 1 / C does in scikit-learn."""
    # Centered features make the bias independent of the weights, and the optimizer needs far fewer steps.
    center = features.mean(axis=0)
    inputs = torch.from_numpy(features - center)
    weights = torch.zeros(features.shape[1], len(data.labels), requires_grad=True)
    bias = torch.tensor(prior_logits(data), requires_grad=True)

    def backpropagate() -> float:
        losses = [penalty / 2 * weights.square().sum()]
        losses[0].backward()
        for start in range(0, len(data), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            wanted = torch.from_numpy(data.truth(rows)).float()
            losses.append(label_loss(inputs[rows] @ weights + bias, wanted, data.is_multi_label))
            losses[-1].backward()
        return sum(loss.item() for loss in losses)

    minimize([weights, bias], backpropagate, _STEPS)
    fitted_weights = weights.detach().numpy()
    return Head(fitted_weights, bias.detach().numpy() - center @ fitted_weights)


def prior_logits(data: TaggedTexts) -> NDArray[np.float32]:
    shares = (data.label_counts + 0.5) / (len(data) + 1)
    if data.is_multi_label:
        shares = shares / (1 - shares)
    return np.asarray(np.log(shares), np.float32)
