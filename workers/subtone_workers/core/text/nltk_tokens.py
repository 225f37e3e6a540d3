"""The perspective paper's tokenizer: NLTK words, with markers around each sentence. Needs no NLTK data."""

import re
from collections.abc import Sequence

from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

from subtone_workers.core.text.clean import clean
from subtone_workers.core.text.tokens import BODY_MARK, TITLE_MARK, Text

_SENTENCES = PunktSentenceTokenizer()
_WORDS = NLTKWordTokenizer()
# NLTK's patterns take quadratic time on a very long run without spaces.
_SHORT_RUNS = re.compile(r"\S{1,100}")


def _spell_part(text: str | None) -> bytes:
    spaced = " ".join(_SHORT_RUNS.findall(clean(text).decode().lower()))
    sentences = (" ".join(_WORDS.tokenize(sentence)) for sentence in _SENTENCES.tokenize(spaced))
    return "".join(f" <s> {sentence} </s> " for sentence in sentences).encode()


def spell_out(texts: Sequence[Text]) -> bytes:
    return b"".join(
        b" ".join((b"", TITLE_MARK, _spell_part(title), BODY_MARK, _spell_part(body))) for title, body in texts
    )
