"""Distills a teacher into the model that we serve: a small LSTM beside a linear path over the whole text."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from subtone_schemas.events import Event
from subtone_schemas.manifest import Window
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.data.terms import LinearPath, Matrix, TfIdf, term_matrix
from subtone_training.recipes.linear import fit_linear
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.loop import epochs_of, optimize
from subtone_training.recipes.networks.sequences import Sequences, common_words
from subtone_training.recipes.teacher import has_long_texts
from subtone_training.recipes.workbench import Scorer, Servable, Workbench
from subtone_workers.core.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)
_VOCABULARY_SIZE = 40_000
_WORD_FEATURES = 160
_ENOUGH_LESSONS = 5000
_SLICES = 3
_STRIDE = 3
_SAY_WORTH_RUNNING = 0.01
_SHARE_FOR_BLENDING = 0.05


def lessons_from(data: Dataset, unlabeled: Sequence[Event]) -> list[Event]:
    """Return the texts for the teacher to score: all that we have, some titles alone, and if those are few, parts."""
    whole = [*data.events, *unlabeled]
    titled = [event for event in whole if event.title and event.body]
    # Questions often come without a body and articles seldom do. Choosing by length picks the same ones in every fold.
    one_in = 8 if has_long_texts(data) else 1
    lessons = whole + [replace(event, body=None) for event in titled if len(event.body or "") % one_in == 0]
    if len(lessons) < _ENOUGH_LESSONS:
        for event in whole:
            words = (event.body or "").split()
            size = max(8, -(-len(words) // _SLICES))
            starts = range(0, len(words), size)
            lessons += [replace(event, title=None, body=" ".join(words[start : start + size])) for start in starts]
    return lessons


def distill(teacher: Scorer, data: Dataset, bench: Workbench, linear: LinearPath | None = None) -> Servable:
    """Fit both paths to the teacher, and weigh them by how well they follow it on lessons that neither saw."""
    settings, reading = bench.settings, bench.reading
    lessons = lessons_from(data, bench.unlabeled)
    targets = teacher(lessons)
    targets -= targets.mean(axis=1, keepdims=True)
    kept_back = np.random.default_rng(settings.seed).permutation(len(lessons))[
        : 10 + int(_SHARE_FOR_BLENDING * len(lessons))
    ]
    taught = np.setdiff1d(np.arange(len(lessons)), kept_back)

    window = Window(settings.cutoff or (48 if has_long_texts(data) else 30), settings.keep)
    vocabulary = common_words([*data.events, *bench.unlabeled], reading, _VOCABULARY_SIZE, min_count=2)
    sequences = Sequences(lessons, reading, vocabulary, window)
    network = _new_student(vocabulary, len(data.labels), bench)
    _teach(network, sequences, targets, taught, bench)

    matrix = term_matrix(lessons, reading)
    said = sequences.logits(network, np.arange(len(lessons)))

    def weigh(path: LinearPath) -> tuple[float, float]:
        answers = np.stack([said[kept_back].ravel(), path.logits(matrix[kept_back]).ravel()], axis=1)
        first, second = nnls(answers, targets[kept_back].ravel())[0]
        return first, second

    is_given, linear = linear is not None, linear or _fit_ridge(matrix[taught], targets[taught])
    network_say, linear_say = weigh(linear)
    if network_say < _SAY_WORTH_RUNNING:
        return Servable(reading, Window(1), Vocabulary([]), linear=linear)
    if not is_given:
        # The linear path then learns what the LSTM misses, such as all that lies past its short window.
        missed = targets - network_say * (said - said.mean(axis=1, keepdims=True))
        linear = _fit_ridge(matrix[taught], missed[taught])
        network_say, linear_say = weigh(linear)
    log.info("The student weighs its LSTM by %.2f and its linear path by %.2f", network_say, linear_say)
    with torch.no_grad():
        for parameter in network.head.parameters():
            parameter.mul_(network_say)
    return Servable(reading, window, vocabulary, network, linear.scaled(linear_say))


def linear_only(data: Dataset, bench: Workbench) -> Servable:
    """The TF-IDF baseline, in a form that can be served."""
    return Servable(bench.reading, Window(1), Vocabulary([]), linear=fit_linear(data, bench.reading))


def _new_student(vocabulary: Vocabulary, labels: int, bench: Workbench) -> Classifier:
    settings = bench.settings
    width, size = settings.width or 16, settings.embedding_size or 16
    if bench.encoder is None:
        embedding = Embedding(0.1 * torch.randn(len(vocabulary), size))
    else:
        # A rare word gets its meaning from the teacher's view of it, not from its few lessons.
        words = ["", *(word.decode(errors="ignore") for word in vocabulary.words)]
        views = bench.encoder.features(words, 8).astype(np.float32)
        components = min(_WORD_FEATURES, min(views.shape) // 2)
        features = PCA(components, whiten=True, random_state=settings.seed).fit_transform(views)
        embedding = Embedding(torch.zeros(len(vocabulary), size), torch.from_numpy(features).float())
    # Each step of so small an LSTM costs ONNX Runtime about the same, whatever it reads.
    stack = LstmStack(embedding, [width] * (settings.layers or 1), bidirectional=settings.bidirectional, stride=_STRIDE)
    return Classifier(stack, nn.Sequential(nn.Linear(stack.width, labels))).to(settings.device)


def _teach(
    network: Classifier, sequences: Sequences, targets: NDArray[np.float64], rows: Rows, bench: Workbench
) -> None:
    settings = bench.settings
    wanted = torch.from_numpy(targets).float().to(settings.device)

    def loss(batch: Rows) -> Tensor:
        ids, lengths = sequences.tensors(rows[batch], settings.device)
        ids = ids * (torch.rand(ids.shape, device=ids.device) > 0.03)
        return nn.functional.mse_loss(network(ids, lengths), wanted[rows[batch]])

    size = int(np.clip(len(rows) // 200, 16, 256))
    batches = epochs_of(sequences.lengths[rows], size, settings.epochs or 6, settings.seed)
    optimizer = torch.optim.AdamW(network.parameters(), 0.01, weight_decay=0.1, fused=True)
    optimize("Teaching the student", optimizer, batches, loss)


def _fit_ridge(matrix: Matrix, targets: NDArray[np.float64]) -> LinearPath:
    features = TfIdf.fit(matrix, min_documents=2)
    # The targets of a text add up to zero, so the first follows from the others.
    ridge = Ridge(alpha=0.4, solver="lsqr", tol=1e-3).fit(features.transform(matrix), targets[:, 1:])
    others = np.vstack([np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)]).astype(np.float64)
    full = np.hstack([-others.sum(axis=1, keepdims=True), others])
    return LinearPath(features, full[:-1], full[-1])
