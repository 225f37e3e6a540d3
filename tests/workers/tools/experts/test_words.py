from subtone_workers.tools.experts.words import words_of


def test_plurals_fold_and_words_that_only_look_like_them_do_not():
    words = words_of("Guns taxes families churches, Texas news crisis 5G 2020")
    assert words == "gun tax family church texas news crisis 5g".split()
