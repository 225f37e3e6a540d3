import csv
import io

import pytest

from subtone_workers.tools.report.formats import as_csv
from tests.support.labels import labeled
from tests.support.reports import report_of


@pytest.mark.parametrize("outlet", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\uff1d1"])
def test_a_name_is_no_formula_in_csv(outlet):
    text = as_csv(report_of([labeled(1, 0.5, outlet)])).decode()
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["outlet"].startswith("'")
