"""From labeled examples to a bundle: cross-validate, compare with the baseline, calibrate, refit and package."""

import dataclasses
import logging
from itertools import chain

import numpy as np
import torch
from msgspec.structs import replace

from subtone_schemas.manifest import AbstentionRules, Calibration, Manifest, Reading, TrainingData, Window
from subtone_training.data.dataset import Dataset, text_key
from subtone_training.evaluation.catalog import METHODS, find_recipe
from subtone_training.evaluation.metrics import Floats, auc, fit_calibration, measure, without_lean
from subtone_training.evaluation.served import seen_file
from subtone_training.recipes.mastheads import anonymize, deafen
from subtone_training.recipes.teacher import has_long_texts, tunes_teacher
from subtone_training.recipes.topic_gate import fit_gate
from subtone_training.recipes.workbench import Scorer, Servable, Workbench
from subtone_training.release.card import write_card
from subtone_training.release.packaging import package, stamped
from subtone_workers.core.bundle import CARD, SEEN, Bundle
from subtone_workers.core.runners.classifier import ClassifierRunner
from subtone_workers.core.runners.scores import calibrate
from subtone_workers.core.text.batch import Batch

log = logging.getLogger(__name__)
_SAMPLE_SIZE = 257
_EXAMPLES_FOR_ONE_FOLD = 2000
# A label needs a score this far along the way from an even share to 1: that is 0.6 where there are two.
_CONFIDENCE = 0.2


@dataclasses.dataclass(frozen=True)
class Validation:
    """A method's logits for examples that it did not learn from."""

    data: Dataset
    logits: Floats
    last_model: Servable | None

    @property
    def auc(self) -> float:
        return auc(self.data.targets, calibrate(self.logits, Calibration(1, (0,))))


@dataclasses.dataclass(frozen=True)
class Trained:
    """A bundle, and the scores that its folds' models gave to the examples that they did not learn from."""

    bundle: Bundle
    held_out: Dataset
    held_out_scores: Floats


class Training:
    """One task's data and settings. No teacher, embedding or student ever sees the fold that scores it."""

    def __init__(self, task: str, data: Dataset, bench: Workbench) -> None:
        self._task, self._data, settings = task, data, bench.settings
        self.taught = data
        self._mastheads: set[str] = set()
        if data.follows_outlets:
            self._mastheads = {*data.outlets, *settings.mastheads, *chain(*settings.sides.values())}
            self.taught = dataclasses.replace(data, events=anonymize(data.events, data.outlets, self._mastheads))
        # Unlabeled text can hold copies of the labeled texts, and so of a scoring fold's.
        labeled = set(data.keys)
        self._bench = dataclasses.replace(
            bench, unlabeled=[each for each in bench.unlabeled if text_key(each) not in labeled]
        )
        self.folds = data.folds(settings.seed)
        has_teacher = settings.teacher != "none" and settings.recipe in ("distill", "teacher")
        tuned = has_teacher and tunes_teacher(data, bench)
        # Each fine-tuning ends at another bias, so the calibration of one does not fit the next.
        self._refits = not tuned if settings.refit is None else settings.refit
        costly = tuned or (settings.teacher != "none" and len(data) > _EXAMPLES_FOR_ONE_FOLD)
        self.folds = self.folds[: settings.folds or (1 if costly else len(self.folds))]
        self._samples = data.events[:: 1 + len(data) // _SAMPLE_SIZE]
        chosen = settings.min_confidence
        self._confidence = round(_CONFIDENCE + (1 - _CONFIDENCE) / len(data.labels), 4) if chosen is None else chosen

    def evaluate(self, name: str) -> dict[str, float]:
        """Cross-validate a method as it is, or a recipe through its ONNX export."""
        return self._figures(self._validate(name, distilled=False))[1]

    def train(self) -> Bundle:
        return self.run().bundle

    def run(self) -> Trained:
        settings = self._bench.settings
        recipe = settings.recipe
        validation = self._validate(recipe)
        baseline = validation if recipe == "linear" else self._validate("linear")
        if recipe == "distill" and validation.auc < baseline.auc:
            log.info("The linear baseline wins (AUC %.3f to %.3f), so it is the model", baseline.auc, validation.auc)
            recipe, validation = "linear", baseline
        calibration, figures = self._figures(validation)
        baseline_figures = self._figures(baseline)[1]
        figures |= {f"baseline_{name}": baseline_figures[name] for name in ("auc", "accuracy", "macro_f1")}
        if not self._refits:
            model, seen = validation.last_model, self._data.without(self.folds[-1])
        else:
            log.info("Training on all %d examples", len(self._data))
            model, seen = self._fit(recipe, self.taught)[1], self._data
        assert model
        manifest = replace(self._draft(), recipe=recipe, calibration=calibration, scores=figures)
        scores = calibrate(validation.logits, calibration)
        self._warn_of_unused_labels(scores)
        return Trained(self._bundle(model, manifest, seen), validation.data, scores)

    def _warn_of_unused_labels(self, scores: Floats) -> None:
        answers = scores.argmax(axis=1)[scores.max(axis=1) >= self._confidence]
        counts = np.bincount(self._data.targets)
        remedy = "Add examples of it, or merge it with another label"
        if not self._data.balanced:
            remedy += ", or give --set balanced=true to make all labels equally likely"
        for label in np.setdiff1d(np.arange(len(counts)), answers):
            message = "The label %s, with %d examples, is never predicted on held-out texts. %s"
            log.warning(message, self._data.labels[label], counts[label], remedy)

    def scorer(self, name: str) -> Scorer:
        """Train a method on all the examples, to be scored on some other set."""
        return self._fit(name, self.taught, distilled=False)[0]

    def _fit(self, name: str, data: Dataset, *, distilled: bool = True) -> tuple[Scorer, Servable | None]:
        torch.manual_seed(self._bench.settings.seed)
        if name in METHODS and not distilled:
            return METHODS[name](data, self._bench), None
        model = find_recipe(name)(data, self._bench)
        model = deafen(model, self._mastheads) if self._mastheads else model
        return ClassifierRunner(package(model, self._draft(), self._samples)).logits, model

    def _validate(self, name: str, *, distilled: bool = True) -> Validation:
        logits, model = [], None
        for number, rows in enumerate(self.folds, 1):
            log.info("%s: fold %d of %d", name, number, len(self.folds))
            score, model = self._fit(name, self.taught.without(rows), distilled=distilled)
            scored = self._data.take(rows)
            logits.append(score(scored.events))
            if self._data.has_few_outlets:
                logits[-1] = without_lean(scored, logits[-1])
        return Validation(self._data.take(np.concatenate(self.folds)), np.concatenate(logits), model)

    def _figures(self, validation: Validation) -> tuple[Calibration, dict[str, float]]:
        """Return the calibration, and figures for which each half of the examples is calibrated by the other."""
        data, logits = validation.data, validation.logits
        scores, by_label = np.empty_like(logits), data.targets.argsort(kind="stable")
        for fitted, scored in ((by_label[::2], by_label[1::2]), (by_label[1::2], by_label[::2])):
            scores[scored] = calibrate(logits[scored], fit_calibration(data.take(fitted), logits[fitted]))
        return fit_calibration(data, logits), measure(data, scores, scores.max(axis=1) >= self._confidence)

    def _draft(self) -> Manifest:
        data, settings = self._data, self._bench.settings
        return Manifest(
            task=self._task,
            kind=data.events[0].kind,
            labels=data.labels,
            recipe=settings.recipe,
            reading=Reading(),
            window=Window(1),
            calibration=Calibration(1, (0,) * len(data.labels)),
            abstention=AbstentionRules(),
            probes=(),
            data=TrainingData("", len(data), len(self._bench.unlabeled), settings.description),
        )

    def _bundle(self, model: Servable, manifest: Manifest, seen: Dataset) -> Bundle:
        settings, events = self._bench.settings, self._data.events
        gated = bool(settings.sides) if settings.topic_gate is None else settings.topic_gate
        gate = fit_gate(events, model.reading, model.linear.features) if gated and model.linear else None
        if gated and not gate:
            log.info("No off_topic gate: it needs a recipe with a linear path, and texts that share a subject")
        manifest = replace(manifest, abstention=self._abstention(model.reading, gate and gate[1]))
        bundle = package(model, manifest, self._samples, gate[0] if gate else None)
        manifest = replace(
            stamped(bundle),
            data=replace(manifest.data, fingerprint=self._data.fingerprint(), labeled=len(seen)),
        )
        return Bundle.seal(
            manifest, {**bundle.files, SEEN: seen_file(seen.keys), CARD: write_card(manifest, settings).encode()}
        )

    def _abstention(self, reading: Reading, min_topic: float | None) -> AbstentionRules:
        """Never refuse the sort of text that the model was trained on."""
        words, foreign = Batch(self._samples, reading).words_and_foreignness
        english_only = self._bench.settings.english_only
        min_words = min(5 if has_long_texts(self._data) else 2, max(1, int(np.quantile(words, 0.02))))
        is_english = bool(foreign.mean() < 0.05)
        return AbstentionRules(
            self._confidence, min_words, is_english if english_only is None else english_only, min_topic
        )
