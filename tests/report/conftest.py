import pytest


@pytest.fixture
def visit(browser):
    """Opens a page, by touch if it is narrow. Any error, dialog or request fails the test."""
    faults, pages = [], []

    def open_page(path, width=1200):
        page = browser.new_page(
            viewport={"width": width, "height": 800},
            has_touch=width < 640,
            is_mobile=width < 640,
            offline=True,
            timezone_id="America/Denver",
        )
        pages.append(page)
        page.on(
            "console", lambda said: said.type in ("error", "warning") and faults.append(said.text)
        )
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request",
            lambda sent: (
                sent.url == path.as_uri() or sent.url.startswith("data:") or faults.append(sent.url)
            ),
        )
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
