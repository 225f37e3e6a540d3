"""Who is compared, and on which cases."""

from typing import NamedTuple

from benchmarks.tagging.cases import Case, Supervision


class Contender(NamedTuple):
    name: str
    title: str
    learns_from: tuple[Supervision, ...]

    def enters(self, case: Case) -> bool:
        return case.supervision in self.learns_from


SUBTONE = Contender("subtone", "Subtone", ("full", "ten", "names"))
REBUILT = Contender("rebuilt", "Subtone, rebuilt", ("ten",))
PEERS = (
    Contender("fasttext", "fastText", ("full", "ten")),
    Contender("svm", "TF-IDF SVM", ("full", "ten")),
    Contender("model2vec", "model2vec", ("full", "ten")),
    # It lists every pair of examples, which a full set has too many of.
    Contender("setfit", "SetFit", ("ten",)),
)
CONTENDERS = (SUBTONE, REBUILT, *PEERS)
