"""The system's own Firefox, driven through WebDriver BiDi. Playwright needs a build of its own."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import websocket

_PATIENCE = 120  # seconds


def _wait_until(is_done: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.2)


class Tab:
    """`errors` collects the page's exceptions and console errors."""

    def __init__(self, connection: websocket.WebSocket) -> None:
        self._connection = connection
        self._numbers = itertools.count(1)
        self.errors: list[str] = []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.context = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method: str, **parameters: object) -> Any:
        number = next(self._numbers)
        self._connection.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._connection.recv())).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        if "error" in message:
            raise RuntimeError(f"{method}: {message['message']}")
        return message["result"]

    def goto(self, address: str) -> None:
        self.call("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def evaluate(self, script: str) -> Any:
        """The result, which is a dictionary with its `type` and `value`."""
        outcome = self.call(
            "script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True
        )
        if outcome["type"] == "exception":
            raise RuntimeError(outcome["exceptionDetails"]["text"])
        return outcome["result"]

    def wait_for(self, script: str) -> None:
        _wait_until(lambda: self.evaluate(f"Boolean({script})")["value"], script)

    def find(self, selector: str) -> Any:
        script = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(script)
        return self.evaluate(script)

    def click(self, selector: str) -> None:
        origin = {"type": "element", "element": {"sharedId": self.find(selector)["sharedId"]}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._perform("pointer", [move, *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up"))])

    def press(self, key: str) -> None:
        self._perform("key", [{"type": f"key{way}", "value": key} for way in ("Down", "Up")])

    def _perform(self, device: str, actions: list[dict[str, Any]]) -> None:
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])


@contextmanager
def firefox(profile: Path) -> Iterator[Tab]:
    """`profile` is an empty folder, which gets all of Firefox's files."""
    words = ["firefox-esr", "--headless", "--profile", str(profile), "--remote-debugging-port", "0"]
    environment = {**os.environ, "HOME": str(profile)}
    with subprocess.Popen(words, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            note = profile / "WebDriverBiDiServer.json"
            _wait_until(lambda: note.exists() and note.stat().st_size, "Firefox to start")
            address = "ws://{ws_host}:{ws_port}/session".format_map(json.loads(note.read_text()))
            with closing(websocket.create_connection(address, _PATIENCE, suppress_origin=True)) as connection:
                yield Tab(connection)
        finally:
            process.terminate()
