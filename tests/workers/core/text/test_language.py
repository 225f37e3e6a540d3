import pytest

from subtone_schemas.events import Question
from subtone_schemas.manifest import Reading
from subtone_workers.core.text.batch import Batch

ENGLISH = [
    ("Anyone tried this recipe?", "https://en.example.com/de/la-cocina/el-pollo"),
    ("Thoughts? en.example.com/es", None),
    ("Segfault: `for (w = 0; y < z; w++) y += z;`", None),
    ("Solve y = 2z + w", None),
    ("kubectl get pods stuck: CrashLoopBackOff", None),
    ("Cheap flights Rio de Janeiro São Paulo", None),
    ("Los Angeles vs Las Vegas", None),
    ("Ursula von der Leyen resigns", None),
    ("Krzysztof Kieślowski films ranked", None),
    ("Chili con carne vs pico de gallo", None),
    ("Ibuprofen acetaminophen dosage", None),
    ("Krzysztof Kieślowski filmography ranked", None),
    ("sudo rm -rf /var/tmp safe?", None),
    ("Shopping list", "eggs milk butter bread cheese apples onions rice beans coffee " * 8),
]
FOREIGN = [
    ("Bundesregierung beschließt neues Klimapaket", None),
    ("Polizei sucht Zeugen nach Unfall in Berlin", "https://example.com/the-news-of-the-day"),
    ("Was ist die Hauptstadt von Deutschland?", None),
    ("BUNDESTAG BESCHLIESST NEUES HEIZUNGSGESETZ", None),
    ("Die Regierung will die Steuern senken", None),
    ("Ceny paliw znowu rosną", None),
    ("Rząd Przyjął Nowy Budżet Państwa", None),
    ("Hallitus esittää uusia leikkauksia", None),
    ("Governo approva nuova manovra economica", None),
    ("Hükümet yeni bütçeyi açıkladı", None),
    ("Как приготовить борщ?", None),
    ("今天天气怎么样", None),
    ("Rat", "Der Rat hat am Montag den neuen Haushalt beschlossen. " * 40),
]


def are_foreign(texts):
    batch = Batch([Question(title=title, body=body) for title, body in texts], Reading())
    return batch.words_and_foreignness[1].tolist()


@pytest.mark.parametrize("text", ENGLISH, ids=range(len(ENGLISH)))
def test_addresses_code_and_names_leave_a_text_english(text):
    assert are_foreign([text]) == [False]


@pytest.mark.parametrize("text", FOREIGN, ids=range(len(FOREIGN)))
def test_headlines_in_other_languages_are_foreign(text):
    assert are_foreign([text]) == [True]


def test_a_texts_language_does_not_depend_on_its_batch():
    assert are_foreign(ENGLISH + FOREIGN) == [False] * len(ENGLISH) + [True] * len(FOREIGN)
