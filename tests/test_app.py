"""The app, in a browser, from upload to download."""

import io
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright
from tools import required

import planewise as pw

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    home = tmp_path_factory.mktemp("app")
    (home / "secret.txt").write_text("secret")
    line = [sys.executable, "-m", "planewise", "app", "--port", str(port)]
    with subprocess.Popen(line, cwd=home, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", home
        finally:
            server.terminate()


@pytest.fixture
def page(address):
    chromium = required(shutil.which("chromium"), "chromium")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses root
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, chromium_sandbox=not as_root)
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.route(
            lambda url: not url.startswith((address[0], "blob:", "data:")),
            lambda route: route.abort(),
        )
        page.goto(address[0])
        yield page


def upload(page, part, path):
    page.locator(f"#{part} input[type=file]").set_input_files(path)
    expect(page.locator(f"#{part} .filename")).to_be_visible()


def test_from_upload_to_download(page, folder, tmp_path):
    message = page.locator("#message textarea")
    name = "<img src=x onerror=alert(1)>"
    page.on("dialog", lambda dialog: pytest.fail("a file's name ran as a script"))
    upload(page, "color", shutil.copy(folder / "room.color.png", tmp_path / f"{name}.png"))
    page.get_by_text("Depth and camera").click()
    upload(page, "depth", folder / "room.depth.png")
    page.get_by_role("button", name="Find planes").click()
    expect(message).to_have_value(re.compile(r"^room\.depth\.png: depth needs its camera"))
    upload(page, "camera", folder / "camera.json")
    page.get_by_role("button", name="Find planes").click()
    expect(message).to_have_value(re.compile(r"3 planes. The camera is 1\.30 m above"))

    picture = page.locator("#picture img")
    expect(picture).to_have_js_property("naturalWidth", 640)
    box = picture.bounding_box()
    picture.click(position={"x": box["width"] / 2, "y": box["height"] * 0.9})
    expect(message).to_have_value(re.compile(r"\(floor\): [\d.]+ × [\d.]+ m"))
    page.get_by_role("button", name="Retexture", exact=True).click()
    expect(message).to_have_value(re.compile("is retextured"))
    page.screenshot(path=tmp_path / "retextured.png")

    with page.expect_download() as download:
        page.get_by_text("Download the results").click()
    zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())).extractall(tmp_path / "got")
    (stored,) = (tmp_path / "got").glob("*.planes.json")
    assert pw.load(stored).camera_height == pytest.approx(1.3, abs=0.005)
    assert len(list((tmp_path / "got").glob("*.glb"))) == 1

    page.get_by_role("button", name="Demo").click()
    expect(message).to_have_value(re.compile("^demo: "))
    expect(page.locator("canvas").first).to_be_visible()


def test_it_serves_no_other_file_and_limits_uploads(address):
    url, home = address
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{url}/gradio_api/file={home / 'secret.txt'}")
    part = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n'
    body = part + bytes(51 * 2**20) + b"\r\n--b--\r\n"
    kind = "multipart/form-data; boundary=b"
    with pytest.raises(urllib.error.URLError, match=r"413|reset|pipe"):
        urllib.request.urlopen(
            urllib.request.Request(f"{url}/gradio_api/upload", body, {"Content-Type": kind})
        )
