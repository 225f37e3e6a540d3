import pytest

from subtone_workers import Labeler


@pytest.mark.parametrize(
    ("outlet", "title"),
    [
        ("AT&amp;T News", "Q&amp;A: it’s <em>here</em>"),
        ("\ufeffAT&amp;amp;T\u00a0Ne\u00adws\u200b", "Q&A:\u200b it&#8217;s&nbsp;here"),
        ("<![CDATA[AT&T News]]>", "Q&A: it’s [here](http://example.com)"),
    ],
)
def test_an_outlet_and_a_title_are_shown_as_their_page_shows_them(outlet, title):
    (event,) = Labeler("article", ["hyperpartisan"]).label([{"title": title, "outlet": outlet}])
    assert (event.outlet, event.title) == ("AT&T News", "Q&A: it’s here")


def test_a_site_is_one_outlet_and_a_plain_title_stays_as_it_is():
    sites = ["example.com", "www.example.com", "https://www.example.com/", "WWW.example.com\u200e"]
    titles = ["How do I center a <div>?", "[Serious] Q&A", "“Café” 👩\u200d🍳", "x<y"]
    records = [{"title": title, "outlet": site} for title, site in zip(titles, sites, strict=True)]
    labeled = Labeler("article", ["hyperpartisan"]).label(records)
    assert [(event.outlet, event.title) for event in labeled] == [("example.com", title) for title in titles]
