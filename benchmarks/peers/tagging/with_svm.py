"""A linear SVM on the TF-IDF of words, word pairs and character n-grams."""

from functools import partial

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.peers.tagging.harness import SEED, Example, Job, Model, measure, read_job

_NGRAM_SIZES = (2, 5)
_NGRAM_SIZES_WITHOUT_SPACES = (1, 3)
_NOTE = (
    "scikit-learn's `LinearSVC` with its defaults, on words, word pairs and character 2- to 5-grams, "
    "or 1- to 3-grams in a script without spaces."
)


def fit(job: Job, examples: list[Example]) -> Model:
    has_spaces = sum(" " in example.text for example in examples) > len(examples) / 2
    ngram_sizes = _NGRAM_SIZES if has_spaces else _NGRAM_SIZES_WITHOUT_SPACES
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=ngram_sizes, sublinear_tf=True),
    )
    texts = [example.text for example in examples]
    svm = LinearSVC(random_state=SEED)
    if job.is_multi_label:
        binarizer = MultiLabelBinarizer()
        targets = binarizer.fit_transform([example.labels for example in examples])
        pipeline = make_pipeline(features, OneVsRestClassifier(svm)).fit(texts, targets)
        labels = binarizer.classes_
    else:
        pipeline = make_pipeline(features, svm).fit(texts, [example.labels[0] for example in examples])
        labels = svm.classes_
        # By columns, or every call would copy the weights.
        svm.coef_ = svm.coef_.copy(order="F")
    return Model(labels.tolist(), pipeline.decision_function, pipeline.predict, _NOTE)


if __name__ == "__main__":
    job = read_job()
    measure(job, partial(fit, job))
