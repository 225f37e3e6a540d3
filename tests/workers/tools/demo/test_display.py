from subtone_schemas.labeled import LabeledEvent, Result
from subtone_workers.tools.demo.display import Display


def test_all_chosen_labels_are_shown_as_text_and_the_summary_names_the_commonest(capsys):
    display = Display()
    for number in range(30):
        scores = {"[bold]usual\x1b": 0.9, f"tag {number}": 0.7, "not chosen": 0.1}
        result = Result("[bold]usual\x1b", scores, labels=list(scores)[:2], tier="student")
        display.show(LabeledEvent(str(number), "text", {"tags": result}))
    display.summarize()
    output = capsys.readouterr().out
    assert "tags: [bold]usual  0.90, tag 7 0.70" in output
    assert "30 [bold]usual , 1 tag 0" in output
    assert "1 tag 8, and 21 rarer ones" in output
    assert "not chosen" not in output
