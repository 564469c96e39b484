import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from editsuite import EditSuiteError
from editsuite.catalog.tasks import find_tasks, load_cases
from editsuite.cli import main

SHARED = Path(__file__).resolve().parents[3] / "shared"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDITSUITE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the third-party files in ../shared/data")
    return SHARED / "data"


@pytest.fixture
def write(tmp_path):
    """Writes text, or a list of records as JSON Lines."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = dedent(content) if isinstance(content, str) else "".join(f"{json.dumps(r)}\n" for r in content)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def load():
    def load(spec, data_dir=None):
        [task] = find_tasks(str(spec))
        return load_cases(task, data_dir)

    return load


@pytest.fixture
def refusal(load):
    """The message with which a task is refused."""

    def refusal(spec, data_dir=None):
        with pytest.raises(EditSuiteError) as caught:
            load(spec, data_dir)
        return str(caught.value)

    return refusal


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def fact():
    """A record in CounterFact's schema."""

    def fact(prompt="{} is in", subject="The Louvre", new="Oslo", true="Paris", **rest):
        rewrite = {"prompt": prompt, "subject": subject, "target_new": {"str": new}}
        return {"requested_rewrite": rewrite | ({"target_true": {"str": true}} if true else {}), **rest}

    return fact


@pytest.fixture
def server():
    """Serves the bytes in `server.files`, by path, at `server.url`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = self.server.files.get(urlsplit(self.path).path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            for header in self.server.headers(body).items():
                self.send_header(*header)
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.server.send(self.wfile, self.do_HEAD())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        server.headers = lambda body: {}
        server.send = lambda connection, body: connection.write(body)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_url():
    with socket.socket() as bound:  # held, but not listening, so that nothing else can take the port
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"
