"""Opening a page in the system's Chromium, as its reader would."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright


@dataclass
class Visit:
    page: Page
    # Every address that the page asked for besides its own. None is fetched.
    requests: list = field(default_factory=list)
    # Script errors, console errors (a breach of the page's own policy is one) and dialogs.
    problems: list = field(default_factory=list)


@contextmanager
def visit(path, width=1200, height=900):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    address = path.resolve().as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        seen = Visit(browser.new_page(viewport={"width": width, "height": height}))

        def on_request(route):
            if route.request.url == address:
                route.continue_()
            else:
                seen.requests.append(route.request.url)
                route.abort()

        def on_console(message):
            if message.type == "error":
                seen.problems.append(message.text)

        def on_dialog(dialog):
            seen.problems.append(dialog.message)
            dialog.dismiss()

        seen.page.route("**/*", on_request)
        seen.page.on("console", on_console)
        seen.page.on("dialog", on_dialog)
        seen.page.on("pageerror", lambda error: seen.problems.append(str(error)))
        seen.page.goto(address)
        yield seen
        browser.close()
