"""Debian's Chromium, driven by the DevTools protocol over a pair of pipes. It can reach only 127.0.0.1."""

import base64
import json
import os
import select
import subprocess
import time

from harness import TIMEOUT

OPTIONS = [
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--lang=en-US",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars", "--disable-lcd-text",
    "--no-sandbox",  # It does not start as root or in most containers, and the only page is our own.
]


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *OPTIONS]
        self._process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"], "HOME": str(profile)},
        )
        self._unread, self._last_id = b"", 0
        self.exceptions, self._loaded = [], set()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 3 * TIMEOUT)[0], "Chromium does not answer"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has exited"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if message.get("method") == "Runtime.exceptionThrown":
            self.exceptions.append(message["params"]["exceptionDetails"])
        if message.get("method") == "Page.lifecycleEvent" and message["params"]["name"] == "load":
            self._loaded.add(message["params"]["loaderId"])
        return message

    def until_loaded(self, loader):
        while loader not in self._loaded:
            self._receive()

    def call(self, method, session=None, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params}
        command |= {"sessionId": session} if session else {}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def close(self):
        """Chromium ends, with its children, when its pipe does."""
        self._process.stdin.close()
        try:
            self._process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()


class Tab:
    def __init__(self, browser):
        self._browser = browser
        self._target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = browser.call("Target.attachToTarget", targetId=self._target, flatten=True)["sessionId"]
        self.call("Runtime.enable")
        self.call("Page.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1360)

    def call(self, method, **params):
        return self._browser.call(method, self._session, **params)

    def resize(self, width):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=700, deviceScaleFactor=1, mobile=False)

    def open(self, url):
        navigation = self.call("Page.navigate", url=url)
        assert "errorText" not in navigation, navigation
        self._browser.until_loaded(navigation["loaderId"])

    def go(self, fragment):
        """Goes to another address of the page that is open, and waits until it is drawn."""
        self.evaluate(f"location.hash = {json.dumps(fragment)}")
        self.until_refreshed()

    def reload(self):
        url = self.evaluate("location.href")
        self.open("about:blank")
        self.open(url)

    def until_true(self, expression):
        deadline = time.monotonic() + TIMEOUT
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, f"{expression} stays false; the page shows {self.texts('body')}"
            time.sleep(0.05)

    def until_refreshed(self):
        """The page refreshes when it comes into view, and each time sets its title."""
        self.evaluate("document.title = ''; document.dispatchEvent(new Event('visibilitychange'))")
        self.until_true("document.title")

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def texts(self, selector):
        """Those of the elements that match, with each run of white space as one space."""
        found = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.innerText)")
        return [" ".join(text.split()) for text in found]

    def until(self, selector, wanted):
        """Waits until the texts are the list `wanted`, or until one of them contains the text `wanted`."""
        deadline = time.monotonic() + TIMEOUT
        while (found := self.texts(selector)) != wanted:
            if isinstance(wanted, str) and any(wanted in text for text in found):
                break
            assert time.monotonic() < deadline, f"{selector} shows {found}, not {wanted}; {self.texts('body')}"
            time.sleep(0.05)

    def _use(self, selector, action):
        """Waits for an enabled element, and acts on it in the same turn, so that no refresh comes between."""
        deadline = time.monotonic() + TIMEOUT
        find = f"document.querySelector({json.dumps(selector + ':not(:disabled)')})"
        while not self.evaluate(f"(it => {{ if (it) {{ {action} }} return Boolean(it); }})({find})"):
            assert time.monotonic() < deadline, f"there is no enabled {selector} in {self.texts('body')}"
            time.sleep(0.05)

    def click(self, selector):
        self._use(selector, "it.click();")

    def enter(self, name, value):
        """Types into a field, or picks an option."""
        event = "new Event('input', {bubbles: true})"
        self._use(f"[name={name}]", f"it.value = {json.dumps(value)}; it.dispatchEvent({event});")

    def focus(self, selector):
        self._use(selector, "it.focus();")

    def type(self, text):
        self.call("Input.insertText", text=text)

    def press(self, key):
        code, text = {"Tab": (9, ""), "Enter": (13, "\r"), "Escape": (27, "")}[key]
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=key, windowsVirtualKeyCode=code, text=text)

    def screenshot(self):
        """A PNG of the whole page."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        reply = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1})
        return base64.b64decode(reply["data"])

    def close(self):
        self._browser.call("Target.closeTarget", targetId=self._target)
