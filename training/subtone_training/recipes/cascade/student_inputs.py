"""The student's vocabulary, and its training texts as ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray

from subtone_training.data.tagged_texts import words_in_parts
from subtone_workers.core.runners.cascade.student import MOST_WORDS, NGRAM_SIZES, Ids, StudentVocabulary
from subtone_workers.core.runners.cascade.transformer import PieceTokenizer
from subtone_workers.core.text.hash_index import Hashes, HashIndex
from subtone_workers.core.text.words import Rows, split_words

_MOST_OWN_WORDS = 60_000
_MOST_TEACHER_WORDS = 30_000
_MOST_PAIRS = 150_000
_MOST_NGRAMS = 60_000
_FEWEST_PAIR_OCCURRENCES = 3
_LONGEST_SPELLING = 40


@dataclass(frozen=True)
class WordPieces:
    """What a transformer knows of single words: its tokenizer, and a vector for each piece."""

    tokenizer: PieceTokenizer
    vectors: NDArray[np.int8]

    @classmethod
    def from_graph(cls, graph: bytes, tokenizer: PieceTokenizer) -> "WordPieces":
        model = onnx.load_from_string(graph)
        looked_up = {node.input[0] for node in model.graph.node if node.op_type == "Gather"}
        tables = [table for table in model.graph.initializer if table.name in looked_up and len(table.dims) == 2]
        return cls(tokenizer, onnx.numpy_helper.to_array(max(tables, key=lambda table: table.dims[0])))

    def whole_words(self, alphabet: set[str]) -> list[str]:
        """Return the first words of the transformer's vocabulary that are spelled with these characters alone."""
        tokenizer = self.tokenizer.tokenizer
        words = []
        for piece_id in range(tokenizer.get_vocab_size()):
            word = tokenizer.decode([piece_id]).strip()
            if word.isalpha() and alphabet.issuperset(word):
                words.append(word)
            if len(words) == _MOST_TEACHER_WORDS:
                break
        return words

    def word_vectors(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return the mean of each word's pieces, standardized, after a row of zeros for the unknown word."""
        center = self.vectors[:_MOST_TEACHER_WORDS].mean(axis=0, dtype=np.float32)
        vectors = np.zeros((len(words) + 1, self.vectors.shape[1]), np.float32)
        encodings = self.tokenizer.tokenizer.encode_batch(list(words), add_special_tokens=False)
        for row, encoding in enumerate(encodings, 1):
            if encoding.ids:
                vectors[row] = self.vectors[encoding.ids].mean(axis=0) - center
        return vectors / max(float(vectors.std()), 1e-6)


@dataclass(frozen=True)
class StudentInputs:
    """Text `i` is `word_ids[starts[i]:starts[i] + lengths[i]]`, and likewise its pairs."""

    vocabulary: StudentVocabulary
    word_ids: Ids
    pair_ids: Ids
    starts: Rows
    lengths: Rows
    ngrams_by_word: Ids
    """A row for each word id, filled up with zeros."""
    pretrained_vectors: NDArray[np.float32] | None
    """A row for each word id."""


def student_inputs(texts: Sequence[str], pieces: WordPieces | None) -> StudentInputs:
    word_hashes = []
    pair_hashes = []
    lengths = []
    spelling_by_hash: dict[int, str] = {}
    for words in words_in_parts(texts):
        word_hashes.append(words.hashes)
        pair_hashes.append(words.with_word_before(words.hashes))
        lengths.append(words.lengths)
        distinct, first_rows = np.unique(words.hashes, return_index=True)
        spelling_by_hash.update(zip(distinct.tolist(), words.spellings(first_rows), strict=True))
    all_words = np.concatenate(word_hashes)
    all_pairs = np.concatenate(pair_hashes)
    all_lengths = np.concatenate(lengths)

    own_words = [spelling_by_hash[word] for word in _commonest(all_words, 1, _MOST_OWN_WORDS).tolist()]
    own_words = [word for word in own_words if len(word) <= _LONGEST_SPELLING]
    # A word that the texts lack still gets a meaning, from the transformer's vector for it.
    teacher_words = pieces.whole_words(set("".join(own_words))) if pieces else []
    candidates = split_words([*own_words, *teacher_words])
    own_rows = np.arange(candidates.lengths[: len(own_words)].sum())
    vocabulary = StudentVocabulary(
        words=HashIndex(candidates.hashes),
        pairs=HashIndex(_commonest(all_pairs, _FEWEST_PAIR_OCCURRENCES, _MOST_PAIRS)),
        ngrams=HashIndex(_commonest(candidates.ngrams(own_rows, NGRAM_SIZES).hashes, 2, _MOST_NGRAMS)),
    )
    kept_rows = vocabulary.words.kept_rows
    return StudentInputs(
        vocabulary=vocabulary,
        word_ids=vocabulary.words.ids(all_words),
        pair_ids=vocabulary.pairs.ids(all_pairs),
        starts=all_lengths.cumsum() - all_lengths,
        lengths=np.minimum(all_lengths, MOST_WORDS),
        ngrams_by_word=np.pad(vocabulary.ngram_ids(candidates, kept_rows), ((1, 0), (0, 0))),
        pretrained_vectors=pieces.word_vectors(candidates.spellings(kept_rows)) if pieces else None,
    )


def _commonest(hashes: Hashes, fewest_occurrences: int, limit: int) -> Hashes:
    distinct, counts = np.unique(hashes, return_counts=True)
    commonest_first = np.argsort(-counts, kind="stable")[:limit]
    return distinct[commonest_first[counts[commonest_first] >= fewest_occurrences]]
