import doctest

import pytest

from subtone_schemas import loading, settings
from subtone_workers import api


@pytest.mark.parametrize("module", [api, loading, settings], ids=lambda module: module.__name__)
def test_the_examples_of_the_public_api_give_what_they_show(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted
    assert not outcome.failed
