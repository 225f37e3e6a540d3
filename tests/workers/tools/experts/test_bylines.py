import pytest

from subtone_workers.tools.experts.bylines import people_in


@pytest.mark.parametrize(
    ("byline", "people"),
    [
        (["By Ada Quill and Ben Ink, Jr."], ["Ada Quill", "Ben Ink, Jr."]),
        (["Analysis Ada Quill", "ada  quill", "Senior Political Reporter"], ["ada quill"]),
        (["Associated Press", "Story Count", "Avatar_Large Url", "ada@example.com", "Staff", "Ada.Q Site.Com"], []),
        (["By ADA QUILL (AP)", "Ben Ink - CNN", "cy@example.com (Cy Press)"], ["ADA QUILL", "Ben Ink", "Cy Press"]),
        (["Ada Quill, Ben Ink, Staff Writers, Reuters"], ["Ada Quill", "Ben Ink"]),
        (["Ada Quill, Washington Post", "Example Beacon", "Cnn Editor-At-Large"], ["Ada Quill"]),
        (["Quill, Ada", "Ben Ink/Cy Reed"], ["Ada Quill", "Ben Ink", "Cy Reed"]),
        (["Ada Quill", "Side Bar", "Next Name", "Other Name"], ["Ada Quill"]),
        (['"Zoë O\'Neil"', "J.D. van der Berg"], ["Zoë O'Neil", "J.D. van der Berg"]),
    ],
)
def test_a_byline_gives_its_people(byline, people):
    assert people_in(byline, "example beacon", trusted=False) == people
