"""Judges the language of one text by its prose: addresses, code and names are in no language."""

import re
from dataclasses import dataclass

from subtone_workers.text.clean import clean, strip_markup
from subtone_workers.text.lexicon import ENGLISH_CUES, FOREIGN_CUES, is_english
from subtone_workers.text.tokens import Text

_MOST_CHARACTERS = 20_000
_MOST_WORDS = 100
_CODE = re.compile(r"```[^`]*+```|`[^`\n]*+`|^(?: {4}|\t)[^\n=(){};]*+[=(){};].*", re.MULTILINE)
# Addresses, paths, identifiers and formulas.
_TECHNICAL = re.compile(r"[a-zA-Z][.:][a-z]|[a-z][A-Z]|[a-zA-Z][(\[\d]|\d[a-zA-Z]|[/\\_=@#$^+<>{}]|^--?\w")
_WORD = re.compile(r"[^\W\d_]+(?:['\u2019][^\W\d_]+)?")
_PARTICLES = frozenset(
    "al bin con da das de dei del della den der des di do dos du e el en et la las le les los sur van von y".split()
)
_ONE_LETTER_WORDS = "Iawz"
_ENGLISH_CUES = frozenset(ENGLISH_CUES)
_FOREIGN_CUES = frozenset(FOREIGN_CUES)
_FEWEST_TO_BE_NO_NAME = 4
_UNKNOWN_LANGUAGE = "un"


@dataclass(slots=True)
class _Evidence:
    """A text's words, by what they say of its language."""

    english: int = 0
    english_cues: int = 0
    english_names: int = 0
    """Capitalized words that English has."""
    foreign_cues: int = 0
    particles: int = 0
    other_script: int = 0
    unknown: int = 0
    """Words in lower case that English lacks."""
    names: int = 0
    """Capitalized words that English lacks. German nouns are among them."""


def is_foreign(text: Text) -> bool:
    """Both the words and their spelling must speak against English, since either alone errs on short texts."""
    if _is_plainly_english(text):
        return False
    words = _prose_words(text)
    found = _weigh(words)
    known = found.english + found.english_names
    if found.other_script > known or 0 < len(words) <= 2 * found.other_script:
        return True
    if not _has_foreign_words(found):
        return False
    language = _language_by_spelling(" ".join(words))
    if language == _UNKNOWN_LANGUAGE:
        return found.foreign_cues > max(1, known)
    return language != "en"


def _is_plainly_english(text: Text) -> bool:
    """Spare most texts the reading word by word. Markup and addresses would pass for English."""
    whole = " ".join(filter(None, text))
    is_plain = len(whole) < _MOST_CHARACTERS and whole.isascii() and not any(mark in whole for mark in "/<`&[")
    return is_plain and _language_by_spelling(whole) == "en"


def _has_foreign_words(found: _Evidence) -> bool:
    known = found.english + found.english_names
    lacking = found.foreign_cues + found.unknown
    if not lacking:
        # A headline may capitalize every word.
        return not found.english and found.names >= max(_FEWEST_TO_BE_NO_NAME, 3 * known)
    strangers = lacking + found.names
    if strangers < 2 or lacking + strangers < known:
        return False
    has_foreign_grammar = found.foreign_cues > 0 and found.foreign_cues + found.particles > max(1, found.english_cues)
    return has_foreign_grammar or lacking >= found.english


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
    return words[:_MOST_WORDS]


def _is_other_script(word: str) -> bool:
    return not word.isascii() and not clean(word)[:1].isascii()


def _weigh(words: list[str]) -> _Evidence:
    found = _Evidence()
    for index, word in enumerate(words):
        folded = clean(word).lower().removesuffix(b"'s").replace(b"'", b"")
        is_capitalized = not word[0].islower()
        if not folded[:1].isascii():
            found.other_script += 1
        elif _is_inside_name(words, index):
            found.particles += 1
        elif len(word) == 1 and word not in _ONE_LETTER_WORDS:
            continue
        elif word.isascii() and is_english(folded):
            found.english_names += is_capitalized
            found.english += not is_capitalized
            found.english_cues += folded in _ENGLISH_CUES
        elif is_capitalized:
            found.names += 1
        elif folded in _FOREIGN_CUES:
            found.foreign_cues += 1
        else:
            found.unknown += 1
    return found


def _is_inside_name(words: list[str], index: int) -> bool:
    """As in Rio de Janeiro, and Ursula von der Leyen."""
    if words[index] not in _PARTICLES:
        return False
    before = [word for word in words[max(0, index - 2) : index] if word not in _PARTICLES]
    after = [word for word in words[index + 1 : index + 3] if word not in _PARTICLES]
    return bool(before and after) and before[-1][0].isupper() and after[0][0].isupper()
