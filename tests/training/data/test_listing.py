from subtone_training.data.listing import first_few


def test_names_beyond_the_limit_are_counted():
    assert first_few(["a", "b"], limit=2) == "a, b"
    assert first_few(["a", "b", *"c" * 1200], limit=2) == "a, b and 1,200 more"
