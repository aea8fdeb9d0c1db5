"""Chromium and Firefox behind one interface. Both prefer a dark theme, and open local files."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

_FIREFOX_PREFERENCES = {
    "layout.css.prefers-color-scheme.content-override": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("RIBOLEX_DATA") else pytest.skip)(f"no {names[0]} is here")
    return found


class Chromium:
    def __init__(self, page):
        self._page = page

    def open(self, path, width=1200):
        self._page.set_viewport_size({"width": width, "height": 900})
        self._page.goto(path.as_uri())

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def print(self, path):
        self._page.pdf(path=path, prefer_css_page_size=True)


class Firefox:
    """Driven by WebDriver BiDi, since Playwright needs a build of Firefox of its own."""

    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def open(self, path, width=1200):
        size = {"width": width, "height": 900}
        self._send("browsingContext.setViewport", context=self._tab, viewport=size)
        self._send(
            "browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete"
        )

    def evaluate(self, expression):
        reply = self._send(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self._tab},
            awaitPromise=False,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def print(self, path):
        a4 = {"width": 21, "height": 29.7}
        reply = self._send("browsingContext.print", context=self._tab, page=a4, shrinkToFit=False)
        path.write_bytes(base64.b64decode(reply["data"]))

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def chromium(profile):
    program = _program("chromium")
    with sync_playwright() as playwright:
        yield Chromium(
            playwright.chromium.launch_persistent_context(
                profile, executable_path=program, color_scheme="dark", offline=True
            ).new_page()
        )


@contextmanager
def firefox(profile):
    program = _program("firefox-esr", "firefox")
    lines = (f'user_pref("{key}", {json.dumps(on)});\n' for key, on in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile]
    with subprocess.Popen(
        [*command, "--remote-debugging-port", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = next(m[0] for line in process.stderr if (m := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
