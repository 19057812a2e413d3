"""The token and the origin check of a lab that these tests start on loopback."""

import contextlib
import http.client
import os
from urllib.parse import urlsplit

import psutil
import pytest

import evosoc
from evosoc.lab.server import Lab

pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 120
HANDSHAKE_HEADERS = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def lab():
    lab = evosoc.open_lab("onemax", browser=False, wait=False)
    yield lab
    lab.stop()


def send_request(lab, path, headers=None):
    address = urlsplit(lab.url)
    connection = http.client.HTTPConnection(address.hostname, address.port, TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def get_handshake_status(lab, path, origin):
    return send_request(lab, path, HANDSHAKE_HEADERS | {"Origin": origin})[0]


@pytest.mark.parametrize("resource", ["", "metadata", "static/js/bokeh.min.js"])
def test_request_needs_the_token(lab, resource):
    token = urlsplit(lab.url).path.strip("/")
    assert send_request(lab, f"/{token}/{resource}")[0] == 200
    for prefix in ("/", f"/{token[:-1]}/", f"/{token}0/", f"/{'0' * len(token)}/", "/%C3%A9/"):
        status, headers, body = send_request(lab, prefix + resource)
        assert status == 403
        assert token not in f"{headers}{body}"


def test_websocket_needs_the_token(lab):
    address = urlsplit(lab.url)
    assert get_handshake_status(lab, f"{address.path}ws", f"http://{address.netloc}") == 101
    assert get_handshake_status(lab, "/ws", f"http://{address.netloc}") == 403


def test_address_without_its_final_slash_redirects_to_the_page(lab):
    path = urlsplit(lab.url).path
    status, headers, _ = send_request(lab, path.rstrip("/"))
    assert (status, headers["Location"]) == (302, path)


@pytest.mark.parametrize("allowed_origins", ["", "*", "localhost:8888", "other.invalid"])
def test_origin_check_ignores_the_environment(lab, allowed_origins, monkeypatch):
    monkeypatch.setenv("BOKEH_ALLOW_WS_ORIGIN", allowed_origins)
    address = urlsplit(lab.url)
    expected_statuses = {
        f"http://127.0.0.1:{address.port}": 101,
        f"http://localhost:{address.port}": 101,
        "http://localhost:8888": 403,
        "http://other.invalid": 403,
        "null": 403,
    }
    assert expected_statuses == {
        origin: get_handshake_status(lab, f"{address.path}ws", origin)
        for origin in expected_statuses
    }
    assert os.environ["BOKEH_ALLOW_WS_ORIGIN"] == allowed_origins


def test_page_forbids_requests_to_other_origins(lab):
    _, headers, _ = send_request(lab, urlsplit(lab.url).path)
    assert headers["Content-Security-Policy"].startswith("default-src 'self' ")


def test_printed_and_opened_addresses_carry_a_token_that_no_seed_repeats(monkeypatch, capsys):
    opened_urls = []
    monkeypatch.setattr("webbrowser.open", opened_urls.append)
    monkeypatch.setattr(Lab, "wait", Lab.stop)
    urls = [evosoc.open_lab("onemax", seed=1, browser=True, wait=True).url for _ in range(2)]
    output = capsys.readouterr().out
    assert opened_urls == urls
    assert all(url in output for url in urls)
    assert urlsplit(urls[0]).path != urlsplit(urls[1]).path


def test_server_listens_on_loopback_only_and_names_a_busy_port(lab):
    port = urlsplit(lab.url).port
    assert [
        connection.laddr.ip
        for connection in psutil.Process().net_connections()
        if connection.status == "LISTEN" and connection.laddr.port == port
    ] == ["127.0.0.1"]
    with pytest.raises(evosoc.EvosocError, match=f"Cannot use port {port}"):
        evosoc.open_lab(port=port, browser=False, wait=False)
