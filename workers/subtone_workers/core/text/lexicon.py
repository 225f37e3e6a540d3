"""The words by which English is told from other languages, spelled as the tokenizer folds them."""

from functools import cache
from importlib.resources import files

ENGLISH_CUES = b"""the and of to in is it i that for you with was are this have be not but what how why who which when
where does did can could should would will my your his their they he she we from at by or if about there been has had
any some get than then its our were after more into out up like just know think best""".split()
# Words that are also common in English are left out.
FOREIGN_CUES = b"""de la el que los las del por para una uno con como pero mas es su sus lo se un cual donde puedo muy
esta este mi y en le les des du et est une qui dans pour pas sur au avec ce je il vous nous sont quel quelle pourquoi
mon ne der das und ist nicht ein eine mit von zu dem den auf fur ich wie sie sich auch warum kann ihr wir im oder welche
wer di che non per della sono gli qual perche anche piu nel alla dei cosa um uma nao os com da em voce eu meu sao na
mais ao het een van niet ik zijn voor wat hoe dat op te ook naar och att det som ar pa jag inte og ikke jeg hvordan hur
vad til nie sie jest czy jak w z jsem bir ve bu icin ile nasil ne mi nedir yang dan ini untuk dengan tidak apa saya itu
ada si cu sa este ja ei mita miten az hogy nem egy khong cua va toi ang ng mga ako""".split()
_SHORT_ENGLISH = b"a am an as do go hi me no oh ok on so tv uk us vs".split()
_ENDINGS = (b"s", b"es", b"d", b"ed", b"r", b"ers", b"ing", b"ly")
_SHORTEST_STEM = 4


@cache
def english_words() -> frozenset[bytes]:
    """Return the words that count as English.

    english.txt holds the words of three letters or more that the question and news starters both know.
    """
    listed = files(__package__).joinpath("english.txt").read_bytes().split()
    return frozenset([*listed, *ENGLISH_CUES, *_SHORT_ENGLISH]).difference(FOREIGN_CUES)


def is_english(word: bytes) -> bool:
    """Whether the word is a known one, with or without a common ending."""
    known = english_words()
    if word in known:
        return True
    for ending in _ENDINGS:
        stem = word.removesuffix(ending)
        if len(stem) >= _SHORTEST_STEM and stem in known:
            return True
    return False
