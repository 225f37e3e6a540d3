"""Judges the language of one text by its prose: addresses, code and names are in no language."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import lru_cache

from subtone_workers.core.text.clean import clean
from subtone_workers.core.text.html import strip_markup
from subtone_workers.core.text.lexicon import ENGLISH_CUES, FOREIGN_CUES, is_english
from subtone_workers.core.text.tokens import Text

_MOST_CHARACTERS = 20_000
_MOST_WORDS = 100
_LONGEST_WORD = 60
_CODE = re.compile(r"```[^`]*+```|`[^`\n]*+`|^(?: {4}|\t)[^\n=(){};]*+[=(){};].*", re.MULTILINE)
# Addresses, paths, identifiers and formulas.
_TECHNICAL = re.compile(r"[a-zA-Z][.:][a-z]|[a-z][A-Z]|[a-zA-Z][(\[\d]|\d[a-zA-Z]|[/\\_=@#$^+<>{}]|^--?\w")
_MARKUP_OR_ADDRESS = re.compile(r"[<`[]|/[^\s/.-]*+[-/.]|&#?\w+;")
_VOWEL = re.compile(b"[aeiouy]")
_WORD = re.compile(r"[^\W\d_]+(?:['\u2019][^\W\d_]+)?")
_PARTICLES = frozenset(
    "al bin con da das de dei del della den der des di do dos du e el en et la las le les los sur van von y".split()
)
_ONE_LETTER_WORDS = "Iawz"
_ENGLISH_CUES = frozenset(map(bytes.decode, ENGLISH_CUES))
_FOREIGN_CUES = frozenset(FOREIGN_CUES)
_FEWEST_TO_BE_NO_NAME = 4
_UNKNOWN_LANGUAGE = "un"


class _WordClass(IntEnum):
    """What a word says of its text's language."""

    ENGLISH = auto()
    ENGLISH_CAPITALIZED = auto()
    FOREIGN_CUE = auto()
    UNKNOWN = auto()
    UNKNOWN_CAPITALIZED = auto()
    """A name, or a German noun."""
    PARTICLE = auto()
    OTHER_SCRIPT = auto()
    LETTERS = auto()
    """A variable or an abbreviation."""


def is_foreign(text: Text) -> bool:
    """Both the words and their spelling must speak against English, since either alone errs on short texts."""
    if _is_plainly_english(text):
        return False
    words = _prose_words(text)
    classes = Counter(map(_class_of, words))
    for particle in _particles_in_names(words):
        classes[_class_of(particle)] -= 1
        classes[_WordClass.PARTICLE] += 1
    known = classes[_WordClass.ENGLISH] + classes[_WordClass.ENGLISH_CAPITALIZED]
    if classes[_WordClass.OTHER_SCRIPT] > known or 0 < len(words) <= 2 * classes[_WordClass.OTHER_SCRIPT]:
        return True
    english_cues = sum(word.lower() in _ENGLISH_CUES for word in words)
    if not _has_foreign_words(classes, english_cues):
        return False
    # Names can outweigh a rare English word, so the words in lower case are asked alone.
    lower_case = [word for word in words if word[0].islower()]
    has_english_beside_names = (
        classes[_WordClass.ENGLISH] and classes[_WordClass.UNKNOWN] == 1 and not classes[_WordClass.FOREIGN_CUE]
    )
    if has_english_beside_names and _language_by_spelling(" ".join(lower_case)) == "en":
        return False
    language = _language_by_spelling(" ".join(words))
    if language == _UNKNOWN_LANGUAGE:
        return classes[_WordClass.FOREIGN_CUE] > max(1, known)
    return language != "en"


def _is_plainly_english(text: Text) -> bool:
    """Spare most texts the reading word by word. Markup and addresses would pass for English."""
    whole = " ".join(filter(None, text))
    is_plain = len(whole) < _MOST_CHARACTERS and whole.isascii() and not _MARKUP_OR_ADDRESS.search(whole)
    return is_plain and _language_by_spelling(whole) == "en"


def _has_foreign_words(classes: Counter[_WordClass], english_cues: int) -> bool:
    known = classes[_WordClass.ENGLISH] + classes[_WordClass.ENGLISH_CAPITALIZED]
    cues = classes[_WordClass.FOREIGN_CUE]
    lower_case = cues + classes[_WordClass.UNKNOWN]
    strangers = lower_case + classes[_WordClass.UNKNOWN_CAPITALIZED]
    if not lower_case:
        # A headline may capitalize every word.
        return not classes[_WordClass.ENGLISH] and strangers >= max(_FEWEST_TO_BE_NO_NAME, 3 * known)
    # A word in lower case counts twice, since it is no name.
    if strangers < 2 or lower_case + strangers < known:
        return False
    has_foreign_grammar = cues > 0 and cues + classes[_WordClass.PARTICLE] > max(1, english_cues)
    return has_foreign_grammar or lower_case >= classes[_WordClass.ENGLISH] or strangers >= max(3, known)


def _language_by_spelling(prose: str) -> str:
    import pycld2

    try:
        _, _, languages = pycld2.detect(prose, isPlainText=True, bestEffort=True)
    except pycld2.error:
        return _UNKNOWN_LANGUAGE
    _, code, *_ = languages[0]
    return str(code)


def _prose_words(text: Text) -> list[str]:
    title, body = text
    seen = strip_markup((title or "")[:_MOST_CHARACTERS]) + "\n" + strip_markup((body or "")[:_MOST_CHARACTERS])
    pieces = _CODE.sub(" ", seen).split()
    start = max(0, len(pieces) // 2 - _MOST_WORDS)
    words = []
    for piece in pieces[start : start + 2 * _MOST_WORDS]:
        if piece.isalpha() and (piece[1:].islower() or not piece.isascii()):
            words.append(piece)
        elif not _TECHNICAL.search(piece) or _is_other_script(piece):
            words += _WORD.findall(piece)
    return [word[:_LONGEST_WORD] for word in words[:_MOST_WORDS]]


def _is_other_script(word: str) -> bool:
    return not word.isascii() and not clean(word)[:1].isascii()


@lru_cache(maxsize=2**14)
def _class_of(word: str) -> _WordClass:
    if _is_other_script(word):
        return _WordClass.OTHER_SCRIPT
    if len(word) == 1 and word not in _ONE_LETTER_WORDS:
        return _WordClass.LETTERS
    folded = clean(word).lower().removesuffix(b"'s").replace(b"'", b"")
    is_capitalized = not word[0].islower()
    if word.replace("\u2019", "").isascii() and is_english(folded):
        if is_capitalized:
            return _WordClass.ENGLISH_CAPITALIZED
        return _WordClass.ENGLISH
    if is_capitalized:
        return _WordClass.UNKNOWN_CAPITALIZED
    if folded in _FOREIGN_CUES:
        return _WordClass.FOREIGN_CUE
    return _WordClass.UNKNOWN if _VOWEL.search(folded) else _WordClass.LETTERS


def _particles_in_names(words: list[str]) -> Iterator[str]:
    """As in Rio de Janeiro, and Ursula von der Leyen."""
    particles: list[str] = []
    follows_capital = False
    for word in words:
        if word in _PARTICLES:
            particles.append(word)
            continue
        is_capitalized = word[0].isupper()
        if follows_capital and is_capitalized:
            yield from particles
        particles.clear()
        follows_capital = is_capitalized
