"""A real Firefox, driven over WebDriver BiDi, since Playwright needs a patched build of it."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import aiohttp

from tests.support.needs import program
from tests.support.running.daemon import wait_for


def evaluated(profile, urls, script):
    """For each page: the script's result, what the page logged, and what it requested."""
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    flags = "--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile
    command = [program("firefox-esr", "firefox"), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as browser:
        try:
            listening = profile / "WebDriverBiDiServer.json"
            wait_for(lambda: listening.exists() and listening.read_text().strip().endswith("}"))
            port = json.loads(listening.read_text())["ws_port"]
            with ThreadPoolExecutor() as thread:  # Playwright may hold this one's event loop.
                return thread.submit(asyncio.run, _drive(port, urls, script)).result()
        finally:
            browser.terminate()


async def _drive(port, urls, script):
    events, numbers, results = [], count(), []
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"ws://127.0.0.1:{port}/session") as socket,
    ):

        async def call(method, **params):
            await socket.send_json({"id": next(numbers), "method": method, "params": params})
            while (message := await socket.receive_json(timeout=120))["type"] == "event":
                events.append(message["params"])
            assert message["type"] == "success", message
            return message["result"]

        await call("session.new", capabilities={})
        tab = (await call("browsingContext.create", type="tab"))["context"]
        await call(
            "browsingContext.setViewport", context=tab, viewport={"width": 320, "height": 700}
        )
        watched = ["log.entryAdded", "network.beforeRequestSent"]
        await call("session.subscribe", events=watched, contexts=[tab])
        for url in urls:
            await call("browsingContext.navigate", context=tab, url=url, wait="complete")
            done = await call(
                "script.evaluate",
                expression=f"({script})().then(JSON.stringify)",
                target={"context": tab},
                awaitPromise=True,
            )
            assert done["type"] == "success", done
            logged = [event["text"] for event in events if "text" in event]
            requested = [event["request"]["url"] for event in events if "request" in event]
            results.append((json.loads(done["result"]["value"]), logged, requested))
            events.clear()
    return results
