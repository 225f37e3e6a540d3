"""The student's LSTM: how it is built, and how it is trained on the teacher's logits."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from torch import Tensor, nn

from subtone_schemas.manifest import Window
from subtone_schemas.tasks import TaskSettings
from subtone_training.data.dataset import Dataset, Rows
from subtone_training.recipes.networks.classifier import Classifier, Embedding, LstmStack
from subtone_training.recipes.networks.loop import optimize, training_batches
from subtone_training.recipes.networks.sequences import Sequences
from subtone_training.recipes.teacher import has_long_texts
from subtone_training.recipes.workbench import Workbench
from subtone_workers.core.text.vocabulary import Vocabulary

# For what the task's settings leave out.
_LONG_TEXT_CUTOFF = 48
_SHORT_TEXT_CUTOFF = 30
_WIDTH = 16
_EMBEDDING_SIZE = 16
_LAYERS = 1
_EPOCHS = 6

# Each step of so small an LSTM costs ONNX Runtime about the same, whatever it reads.
_WORDS_PER_STEP = 3
_INITIAL_EMBEDDING_SCALE = 0.1
_MAX_WORD_FEATURES = 160
_MAX_TOKENS_PER_WORD = 8

_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.1
_WORD_DROPOUT = 0.03
_BATCHES_PER_EPOCH = 200
_MIN_BATCH_SIZE = 16
_MAX_BATCH_SIZE = 256


def student_window(data: Dataset, settings: TaskSettings) -> Window:
    default_cutoff = _LONG_TEXT_CUTOFF if has_long_texts(data) else _SHORT_TEXT_CUTOFF
    return Window(settings.cutoff or default_cutoff, settings.keep)


def new_student(vocabulary: Vocabulary, label_count: int, bench: Workbench) -> Classifier:
    settings = bench.settings
    embedding = _new_embedding(vocabulary, bench)
    widths = [settings.width or _WIDTH] * (settings.layers or _LAYERS)
    stack = LstmStack(embedding, widths, bidirectional=settings.bidirectional, stride=_WORDS_PER_STEP)
    head = nn.Sequential(nn.Linear(stack.width, label_count))
    return Classifier(stack, head).to(settings.device)


def _new_embedding(vocabulary: Vocabulary, bench: Workbench) -> Embedding:
    shape = (len(vocabulary), bench.settings.embedding_size or _EMBEDDING_SIZE)
    if bench.encoder is None:
        return Embedding(_INITIAL_EMBEDDING_SCALE * torch.randn(shape))

    # A rare word gets its meaning from the teacher's vector for it, not from its few training examples.
    words = [word.decode(errors="ignore") for word in vocabulary.words]
    unknown_word = ""
    teacher_vectors = bench.encoder.features([unknown_word, *words], _MAX_TOKENS_PER_WORD).astype(np.float32)
    component_count = min(_MAX_WORD_FEATURES, min(teacher_vectors.shape) // 2)
    pca = PCA(component_count, whiten=True, random_state=bench.settings.seed)
    word_features = torch.from_numpy(pca.fit_transform(teacher_vectors)).float()
    return Embedding(torch.zeros(shape), word_features)


def train_student(
    student: Classifier,
    sequences: Sequences,
    teacher_logits: NDArray[np.float64],
    training_rows: Rows,
    settings: TaskSettings,
) -> None:
    targets = torch.from_numpy(teacher_logits).float().to(settings.device)

    def loss(batch: Rows) -> Tensor:
        rows = training_rows[batch]
        ids, lengths = sequences.tensors(rows, settings.device)
        is_kept = torch.rand(ids.shape, device=ids.device) > _WORD_DROPOUT
        logits = student(ids * is_kept, lengths)
        return nn.functional.mse_loss(logits, targets[rows])

    batch_size = int(np.clip(len(training_rows) // _BATCHES_PER_EPOCH, _MIN_BATCH_SIZE, _MAX_BATCH_SIZE))
    epochs = settings.epochs or _EPOCHS
    batches = training_batches(sequences.lengths[training_rows], batch_size, epochs, settings.seed)
    optimizer = torch.optim.AdamW(student.parameters(), lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    optimize("Teaching the student", optimizer, batches, loss)
