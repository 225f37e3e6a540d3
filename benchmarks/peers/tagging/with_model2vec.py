"""model2vec's classifier with its default training, served as the pipeline that needs no PyTorch."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from model2vec import StaticModel
from model2vec.distill import distill
from model2vec.train import StaticModelForClassification

from benchmarks.peers.tagging.harness import Example, Job, Model, measure, read_job


class Choice(NamedTuple):
    advised: str
    to_distill: str
    """Stands in where the advised one cannot be downloaded."""


class Vectors(NamedTuple):
    model: StaticModel
    note: str


_ENGLISH = Choice("minishlab/potion-base-32M", "sentence-transformers/all-MiniLM-L6-v2")
_MULTILINGUAL = Choice(
    "minishlab/potion-multilingual-128M", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)


def load_vectors(job: Job) -> Vectors:
    choice = _ENGLISH if job.is_english else _MULTILINGUAL
    try:
        return Vectors(StaticModel.from_pretrained(choice.advised), f"trained from {choice.advised}.")
    except OSError as error:
        print(f"Cannot load {choice.advised}: {error}")
    folder = Path(job.models_folder, Path(choice.to_distill).name)
    if not folder.exists():
        # In another process, so that its memory does not count as the training's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_distill, choice.to_distill, folder).result()
    note = (
        f"{choice.advised} could not be downloaded, so its vectors are distilled from {choice.to_distill}, "
        "which likely understates it. Distilling is not timed."
    )
    return Vectors(StaticModel.from_pretrained(folder), note)


def _distill(name: str, folder: Path) -> None:
    unfinished = folder.with_name(f"{folder.name}.tmp")
    distill(name, device="cpu").save_pretrained(unfinished)
    unfinished.rename(folder)


def fit(job: Job, vectors: Vectors, examples: list[Example]) -> Model:
    classifier = StaticModelForClassification.from_static_model(model=vectors.model)
    texts = [example.text for example in examples]
    if job.is_multi_label:
        classifier.fit(texts, [example.labels for example in examples], device="cpu")
    else:
        classifier.fit(texts, [example.labels[0] for example in examples], device="cpu")
    pipeline = classifier.to_pipeline()
    return Model(pipeline.classes_.tolist(), pipeline.predict_proba, pipeline.predict, vectors.note)


if __name__ == "__main__":
    job = read_job()
    measure(job, partial(fit, job, load_vectors(job)))
