"""SetFit: a sentence transformer tuned on pairs of examples, under a logistic regression. One label a text."""

from functools import partial
from typing import NamedTuple

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.peers.tagging.harness import Example, Job, Model, measure, read_job

_STAND_IN = "sentence-transformers/all-MiniLM-L6-v2"


class Untrained(NamedTuple):
    model: SetFitModel
    source: str


def load_untrained(name: str) -> Untrained:
    try:
        return Untrained(SetFitModel.from_pretrained(name, device="cpu"), name)
    except OSError as error:
        print(f"Cannot load {name}: {error}")
    source = f"{_STAND_IN} (as {name} could not be downloaded)"
    return Untrained(SetFitModel.from_pretrained(_STAND_IN, device="cpu"), source)


def fit(job: Job, untrained: Untrained, examples: list[Example]) -> Model:
    model = untrained.model
    texts = [example.text for example in examples]
    labels = [example.labels[0] for example in examples]
    # One epoch over all pairs, its default, is over 100,000 steps for 150 labels.
    arguments = TrainingArguments(max_steps=job.setfit_steps, save_strategy="no", report_to="none")
    Trainer(model=model, args=arguments, train_dataset=Dataset.from_dict({"text": texts, "label": labels})).train()
    note = f"{untrained.source}, tuned for {job.setfit_steps:,} steps of 16 pairs, and run in PyTorch."
    return Model(model.model_head.classes_.tolist(), partial(model.predict_proba, as_numpy=True), model.predict, note)


if __name__ == "__main__":
    job = read_job()
    measure(job, partial(fit, job, load_untrained(job.setfit_model)))
