import socket

import pytest

from predinf_service.common.errors import UserError
from predinf_service.web.guard import check_exposure
from predinf_service.web.server import serve_http
from tests.support.network import fetch
from tests.support.site import Site

TOKEN = "a-token-of-good-length"
PRIVATE = [
    "/",
    "/metrics",
    "/api/streams",
    "/api/stream?name=bedroom",
    "/api/skipped",
    "/api/status",
]


@pytest.fixture(scope="module")
def locked():
    with Site(TOKEN) as site:
        site.feed("bedroom", ["on"])
        yield site


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "pi.test", "127.0.0.1.test", ""])
def test_other_addresses_than_loopback_need_a_good_token(host):
    with pytest.raises(UserError, match="PREDINF_HTTP_TOKEN"):
        check_exposure(host, None)
    with pytest.raises(UserError, match="easy to guess"):
        check_exposure(host, "1234")
    check_exposure(host, TOKEN)


@pytest.mark.parametrize("token", ["two words in a token", "pässwörd-pässwörd", ""])
def test_a_token_that_no_header_can_carry_is_refused_at_the_start(token):
    with pytest.raises(UserError, match="ASCII"):
        check_exposure("127.0.0.1", token)


async def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="in use"):
        async with serve_http(Site().runtime, *taken.getsockname(), None):
            pass


@pytest.mark.parametrize("given", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"])
def test_nothing_private_is_given_without_the_token(locked, given):
    headers = {"Authorization": given} if given else {}
    for path in PRIVATE:
        status, text = fetch(locked.url + path, headers=headers)
        assert (status, "bedroom" in text) == (401, False), path
    assert fetch(locked.url + "/api/stream?name=bedroom", "DELETE", headers)[0] == 401


def test_the_token_opens_everything_under_any_name(locked):
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "predinf:9464"}
    assert [fetch(locked.url + path, headers=headers)[0] for path in PRIVATE] == [200] * 6


def test_health_checks_need_no_token_and_tell_strangers_nothing(locked):
    locked.call(locked.runtime.health.report, "connection", "cannot reach mqtt://attic")
    assert fetch(locked.url + "/healthz") == (200, "ok\n")
    assert fetch(locked.url + "/readyz") == (503, "not ready\n")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("LOCALHOST", 200),
        ("[::1]:9464", 200),
        ("other.test", 403),
        ("localhost.other.test", 403),
        ("127.0.0.1.other.test:9464", 403),
        ("localhost:1@other.test", 403),
        ("0.0.0.0:9464", 403),
    ],
)
def test_without_a_token_only_loopback_names_are_answered(home, host, status):
    assert fetch(home.url + "/api/streams", headers={"Host": host})[0] == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
    ],
)
def test_another_site_can_neither_read_nor_forget(home, headers):
    for method in ("GET", "DELETE", "OPTIONS"):
        assert fetch(home.url + "/api/stream?name=even", method, headers)[0] == 403


def test_our_own_page_and_links_to_it_are_let_in(home):
    assert fetch(home.url + "/api/streams", headers={"Origin": home.url})[0] == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert fetch(home.url, headers=link)[0] == 200
