"""The system's Chromium, and two users of it: one with a mouse, and one with only a keyboard."""

import http.client
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.cluster.servers import program

PATIENCE = 90_000  # milliseconds; it only keeps a failure finite
expect.set_options(timeout=PATIENCE)

_DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@contextmanager
def chromium():
    """Yields a page that can reach loopback alone, and whose scripts must not fail."""
    path = program("chromium", "chromium-browser", "google-chrome")
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
    flags += ["--disable-site-isolation-trials", "--renderer-process-limit=1"]  # to spare the CPU
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        page = browser.new_page(viewport={"width": 390, "height": 700}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("filechooser", lambda _: None)  # now, or a quick key would open the real one
        yield page
        browser.close()
    assert not errors


def request(url, method, path, body=None, **headers):
    """With no browser. `url` gives only the server."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=90)
    if isinstance(body, dict):
        body, headers["Content-Type"] = urlencode(body), "application/x-www-form-urlencoded"
    connection.request(method, path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    assert not [(each["id"], each["nodes"][0]["html"]) for each in found]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


class Mouse:
    def __init__(self, page):
        self.page = page

    def give(self, files):
        self.page.evaluate(_DROP, list(files.items()))

    def press(self, selector):
        self.page.locator(selector).first.click()

    tick = press

    def choose(self, selector, label):
        self.page.select_option(selector, label=label)

    def write(self, selector, text):
        self.page.fill(selector, text)


class Keyboard:
    def __init__(self, page):
        self.page = page

    def give(self, files):
        self._reach("#files")
        with self.page.expect_file_chooser() as opened:
            self.page.keyboard.press("Enter")
        opened.value.set_files(
            [{"name": n, "mimeType": "text/csv", "buffer": t.encode()} for n, t in files.items()]
        )

    def press(self, selector):
        self._reach(selector)
        self.page.keyboard.press("Enter")

    def tick(self, selector):
        self._reach(selector)
        self.page.keyboard.press("Space")

    def choose(self, selector, label):
        self._reach(selector)
        self.page.keyboard.type(label)
        expect(self.page.locator(f"{selector} :checked")).to_have_text(label)

    def write(self, selector, text):
        self._reach(selector)
        self.page.keyboard.insert_text(text)

    def _reach(self, selector):
        self.page.wait_for_selector(selector)
        self.page.wait_for_load_state()
        for _ in range(100):
            if self.page.evaluate("css => document.activeElement.matches(css)", selector):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {selector}")
