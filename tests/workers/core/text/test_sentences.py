from subtone_workers.core.text.sentences import sentence_spans


def test_sentences_end_at_stops_and_lines_but_not_in_abbreviations_or_numbers():
    text = 'Mr. Li paid $2.50, i.e. little. "Why?" Nobody knows\r\nSee example.com now'
    assert [text[start:end] for start, end in sentence_spans(text)] == [
        "Mr. Li paid $2.50, i.e. little.",
        '"Why?"',
        "Nobody knows",
        "See example.com now",
    ]
