"""The first download of a backbone, from a hub on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import pytest

import planewise as pw
from planewise.weights import hub

WEIGHTS = b"weights" * 1000
CHECKSUM = hashlib.sha256(WEIGHTS).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{CHECKSUM}"')
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.server.downloads += "/resolve/" in self.path
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status = 200
        server.content = WEIGHTS
        server.downloads = 0
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.delenv(hub.FOLDER_VARIABLE, raising=False)
        monkeypatch.setitem(hub.BACKBONES, "tiny", ("someone/tiny", CHECKSUM))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_backbone_is_downloaded_once(server):
    assert [hub.fetch_backbone("tiny").read_bytes() for _ in range(2)] == [WEIGHTS] * 2
    assert server.downloads == 1


def test_a_failed_download_says_what_to_do_and_leaves_no_trace(server):
    server.status = 403
    with pytest.raises(pw.PlanewiseError, match=r"someone/tiny: not cached.*PLANEWISE_BACKBONES"):
        hub.fetch_backbone("tiny")
    server.status = 200
    assert hub.fetch_backbone("tiny").read_bytes() == WEIGHTS


def test_a_damaged_cache_is_mended(server):
    hub.fetch_backbone("tiny").write_bytes(b"damaged")
    assert hub.fetch_backbone("tiny").read_bytes() == WEIGHTS


def test_a_damaged_download_names_the_file_itself(server, tmp_path):
    server.content = WEIGHTS[::-1]
    with pytest.raises(pw.PlanewiseError, match="fails its checksum") as failure:
        hub.fetch_backbone("tiny")
    named = tmp_path / str(failure.value).partition(": fails")[0]
    assert not named.is_symlink()
    named.unlink()
    server.content = WEIGHTS
    assert hub.fetch_backbone("tiny").read_bytes() == WEIGHTS
