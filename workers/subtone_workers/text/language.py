"""Counts each text's words, and tells English from other languages by their function words."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from subtone_workers.text.tokens import BODY_MARK, Tokens
from subtone_workers.text.vocabulary import Vocabulary

_ENGLISH = b"""the and of to in is it i that for you with was are this have be not but what how why who which when where
does did can could should would will my your his their they he she we from at by or if about there been has had any some
get than then its our were after more into out up like just know think best""".split()
# Spelled as the tokenizer folds them. Words that are also common in English are left out.
_FOREIGN = b"""de la el que los las del por para una uno con como pero mas es su sus lo se un cual donde puedo muy esta
este mi y en le les des du et est une qui dans pour pas sur au avec ce je il vous nous sont quel quelle pourquoi mon ne
der das und ist nicht ein eine mit von zu dem den auf fur ich wie sie sich auch warum kann ihr wir im oder welche wer
di che non per della sono gli qual perche anche piu nel alla dei cosa um uma nao os com da em voce eu meu sao na mais ao
het een van niet ik zijn voor wat hoe dat op te ook naar och att det som ar pa jag inte og ikke jeg hvordan hur vad til
nie sie jest czy jak w z jsem bir ve bu icin ile nasil ne mi nedir yang dan ini untuk dengan tidak apa saya itu ada
si cu sa este ja ei mita miten az hogy nem egy khong cua va toi ang ng mga ako""".split()
_FIRST_NON_ASCII = 128
_LONG_TEXT_WORDS = 50
_SAMPLE = 100
_ENGLISH_WORDS_IN_A_HUNDRED = 3


@cache
def _cues() -> tuple[Vocabulary, int]:
    return Vocabulary([*_ENGLISH, *_FOREIGN]), len(Vocabulary(_ENGLISH))


def inspect(tokens: Tokens) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Return each text's number of words, or a large part of it, and whether there is evidence that it is not English.

    A long text whose middle is plainly English is not read further.
    """
    if tokens.lengths.max() <= _SAMPLE:
        return _inspect(tokens)
    lengths = np.minimum(tokens.lengths, _SAMPLE)
    words, foreign = _inspect(tokens.part(tokens.starts + (tokens.lengths - lengths) // 2, lengths))
    if (unsure := np.flatnonzero((foreign | (words < _LONG_TEXT_WORDS)) & (tokens.lengths > _SAMPLE))).size:
        words[unsure], foreign[unsure] = _inspect(tokens.part(tokens.starts[unsure], tokens.lengths[unsure]))
    return words, foreign


def _inspect(tokens: Tokens) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    cues, first_foreign = _cues()
    ids = cues.ids(tokens.hashes)
    initials = tokens.initials
    other_script = (initials >= _FIRST_NON_ASCII) & (initials < BODY_MARK[0])
    lettered = other_script | ((initials >= ord("a")) & (initials <= ord("z")))
    words = tokens.count(lettered)
    english = tokens.count(lettered & (ids > 0) & (ids < first_foreign))
    in_other_script = tokens.count(other_script)
    foreign = tokens.count(ids >= first_foreign) + in_other_script
    # One foreign word is no evidence: think of the Tour de France.
    outnumbered = (foreign > english) & ((foreign > 1) | (2 * in_other_script >= words))
    no_grammar = (words >= _LONG_TEXT_WORDS) & (100 * english < _ENGLISH_WORDS_IN_A_HUNDRED * words)
    return words, outnumbered | no_grammar
