import pytest

from subtone_workers.core.runners.pairs.parts import split_post
from subtone_workers.core.text.tokens import spell_out

CLEAN = "Try this recipe today"


def words(text):
    return spell_out([(None, text)]).split()[2:]


@pytest.mark.parametrize(
    "arrived",
    [
        "Try [this recipe](https://en.example.com/Pie_(food)?a=1&amp;b=2) today",
        'Try [this](/r/food "A tooltip") recipe [](#icon) today',
        "Try ![a pie](pie.png) this [![a badge](b.png)](http://example.com) recipe today",
        "Try [this recipe][1] today\n\n[1]: https://example.com/pie",
        '[caption id="a_1" width="300"]<img src="a.png">Try this[/caption] [gallery ids="1,2"] recipe [gallery] today',
        "[vc_row][my_box]Try this[/my_box][/vc_row] [embed]https://example.com/v[/embed] recipe today",
        '[QUOTE="Ada, post: 1"]Try [b]th[/b]is[/QUOTE] [url=http://example.com]recipe[/url] [img]a.png[/img] today',
        'Try this {{< figure src="a.png" >}} recipe today… [+1234 chars]',
        "Try this recipe today\n\n[removed]",
    ],
)
def test_markup_leaves_the_words_that_a_reader_sees(arrived):
    assert words(arrived) == words(CLEAN)


@pytest.mark.parametrize(
    "body", ["[deleted]", "[ Removed by Reddit ]", "[deleted by user]", "__debezium_unavailable_value"]
)
def test_a_placeholder_has_no_words(body):
    assert words(body) == []


@pytest.mark.parametrize(
    "text",
    ["[Serious] he [the mayor] said [sic]", "a[i] and b[i][j] or f[0](x)", "[Video] [code] [x = 1]", "it was removed"],
)
def test_words_in_brackets_stay(text):
    assert words(text) == words(text.replace("[", " ").replace("]", " "))


@pytest.mark.parametrize("piece", ["[", "[a](", "[a](/(", "![", "[a ", "[img]", "[a]", "{{<", "[[a]", '[a](/ "', "&"])
def test_markup_that_would_take_quadratic_time_is_tokenized(piece):
    assert words("[/a] ![ ]( ]: " + piece * 50_000 + " end")[-1] == b"end"


def test_offsets_in_a_post_hold_around_markup():
    body = "[b]Cats rule.[/b] See [the study](http://example.com/a.b?c) on it. [removed]"
    claim = (body.index("Cats"), body.index("[/b]"))
    parts = split_post(body, [claim])
    assert [body[slice(*part.span)] for part in parts] == [
        "Cats rule.",
        "See [the study](http://example.com/a.b?c) on it.",
    ]
    assert parts[1].words == "see the study on it".split()
