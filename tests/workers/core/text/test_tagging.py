from subtone_workers.core.text.tagging import taggable


def test_the_tagger_gets_no_long_run_and_no_padding():
    assert taggable(" " * 20_000 + "<p>Floods</p> \n\n come" + "!" * 9000, 100) == "Floods\ncome" + "!" * 56
