import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from subtone_workers.tools.report.page import as_html
from tests.support.labels import labeled, stream
from tests.support.reports import STEADY, report_of
from tests.support.servers import require

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PHONE_WIDTH = 390


@pytest.fixture
def phone_browser():
    chromium = shutil.which("chromium")
    require(not chromium and "needs chromium")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS).new_page()
        page.set_viewport_size({"width": PHONE_WIDTH, "height": 800})
        yield page


def test_a_browser_shows_markup_as_text_and_loads_nothing(phone_browser):
    outlet = '<img src="x.png" onerror="document.title=1">'
    title = "</title></svg><script>document.title=1</script>"
    fields = {"title": title, "url": "javascript:document.title=1"}
    shifting = stream(outlet, range(100), shift_on=60, **fields)
    new_model = stream(outlet, range(100, 120), model=title, **fields)
    path = Path("page.html").absolute()
    path.write_bytes(as_html(report_of(shifting + new_model + STEADY)))

    requests = []
    phone_browser.on("request", lambda request: requests.append(request.url))
    phone_browser.goto(path.as_uri())
    assert phone_browser.title() == "Outlet report"
    assert len(requests) == 1
    assert phone_browser.locator("img, script, a[href^=javascript]").count() == 0
    assert phone_browser.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH

    phone_browser.locator("#alerts").get_by_text(outlet).click()
    card = phone_browser.locator("article:target")
    assert title in card.inner_text()
    assert card.locator("path.fired").count() == 1
    assert card.locator("path.model").count() == 1


def test_the_page_shows_titles_without_their_markup():
    page = as_html(report_of([labeled("a", 0.5, "Post", 1, title="Tea &amp; <em>cake</em>")]))
    assert b"<bdi>Tea &amp; cake</bdi>" in page
