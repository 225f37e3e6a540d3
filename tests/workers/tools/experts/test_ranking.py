import numpy as np

from subtone_workers.tools.experts.credits import Credit
from subtone_workers.tools.experts.ranking import rank


def credit(article_id, author, network="news"):
    return Credit(article_id, None, None, None, [author], network)


def test_an_authors_spellings_add_up_under_the_commonest():
    credits = [credit("a", "ADA QUILL"), credit("b", "Ada Quill"), credit("c", "Ada Quill"), credit("d", "Ben Ink")]
    first, second = rank(credits, np.array([0.2, 0.5, 0, 0.6]), "news", top=10)
    assert (first.author, first.score, first.written) == ("Ada Quill", 0.7, 3)
    assert [article.id for article in first.articles] == ["b", "a"]
    assert second.author == "Ben Ink"


def test_erased_and_off_topic_articles_and_the_other_network_rank_nobody():
    credits = [credit("erased", "Ada Quill"), credit("off topic", "Ben Ink"), credit("paper", "Cy Reed", "policy")]
    assert rank(credits, np.array([1, 0.001, 1]), "news", top=10, erased={"erased"}) == []
