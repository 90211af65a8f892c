"""The examples that need no GPU."""

import asyncio
import importlib.util
import subprocess
import sys
import threading
import time

import httpx
import numpy as np
import pytest

import huegen
from support import ROOT, drawn_photo, encoded, shown_in_srgb

EXAMPLES = ROOT / "examples"
UPLOAD = encoded(drawn_photo())


def test_the_script(tmp_path):
    photo, target = EXAMPLES / "rocket.jpg", EXAMPLES / "coffee.jpg"
    subprocess.run([sys.executable, EXAMPLES / "recolour_photo.py", photo, target, tmp_path], check=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "coffee.cube",
        "rocket-100%.png",
        "rocket-50%.png",
    ]
    np.testing.assert_array_equal(
        huegen.Picture.open(tmp_path / "rocket-100%.png"), huegen.recolor(photo, target)
    )


@pytest.fixture
def service():
    spec = importlib.util.spec_from_file_location("service", EXAMPLES / "service.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def post(service, *uploads, query="to=2e3440,88c0d0&format=png"):
    """All at once, straight to the application."""

    async def send():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(service.app), base_url="http://service"
        ) as client:
            return await asyncio.gather(*(client.post(f"/recolor?{query}", content=each) for each in uploads))

    return asyncio.run(send())


def test_the_service_returns_what_python_does(service):
    (response,) = post(service, UPLOAD)
    assert response.headers["content-type"] == "image/png"
    np.testing.assert_array_equal(shown_in_srgb(response.content), huegen.recolor(UPLOAD, "#2e3440,#88c0d0"))


def test_the_service_refuses_what_is_too_large_or_wrong(service):
    async def endless():
        while True:
            yield bytes(1 << 20)

    async def stalled():
        yield UPLOAD[:10]
        await asyncio.sleep(60)

    assert post(service, UPLOAD, query=f"to={EXAMPLES / 'coffee.jpg'}")[0].status_code == 422
    assert post(service, endless())[0].status_code == 413
    service.MAX_PIXELS, service.UPLOAD_SECONDS = 1000, 0.2
    large, text, slow = post(service, UPLOAD, b"text", stalled())
    assert [each.status_code for each in (large, text, slow)] == [422, 422, 408]
    assert "over the limit of 1,000" in large.text


def test_the_service_bounds_its_concurrency(service):
    inside, counts = set(), []

    def work(*_):
        inside.add(threading.get_ident())
        counts.append(len(inside))
        time.sleep(0.03)
        inside.remove(threading.get_ident())
        return b"done"

    service.recolor_bytes = work
    statuses = [response.status_code for response in post(service, *[UPLOAD] * 40)]
    assert set(statuses) == {200, 503}
    assert statuses.count(200) >= service.MAX_REQUESTS
    assert max(counts) == service.MAX_WORKING
