import numpy as np
import pytest

from subtone_schemas.events import Question
from subtone_training.data.dataset import Dataset
from subtone_training.evaluation.calibration import fit_calibration
from subtone_training.evaluation.metrics import calibration_error
from subtone_workers.core.runners.scores import calibrate


@pytest.mark.parametrize(("balanced", "score_at_no_evidence"), [(True, 0.5), (False, 0.2)])
def test_calibration_undoes_overconfidence_and_an_accidental_imbalance(balanced, score_at_no_evidence):
    random = np.random.default_rng(0)
    targets = (random.random(20_000) < 0.2).astype(int)
    evidence = random.normal(targets - 0.5, 1)
    logits = np.stack([np.zeros_like(evidence), 4 * evidence - 3], axis=1)
    data = Dataset([Question()] * len(targets), targets, ("a", "b"), balanced)

    calibration = fit_calibration(data, logits)

    logits_at_no_evidence = np.array([[0.0, -3]])
    assert calibrate(logits_at_no_evidence, calibration)[0, 1] == pytest.approx(score_at_no_evidence, abs=0.02)
    assert calibration_error(targets, calibrate(logits, calibration), data.weights) < 0.02
