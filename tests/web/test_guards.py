import threading

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from multimodal_avm.errors import InputError
from multimodal_avm.web.guards import Guard, listen, server_of, token_for, url_of

TOKEN = "0123456789abcdef"


async def size(request):
    return PlainTextResponse(str(len(await request.body())))


def client_of(token):
    app = Starlette(routes=[Route(path, size, methods=["GET", "POST"]) for path in ("/", "/health")])
    server = server_of(Guard(app, 100, token, open_paths=["/health"]))
    with listen("127.0.0.1", 0) as listener, httpx.Client(base_url=url_of(listener), trust_env=False) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield client
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def local():
    yield from client_of(None)


@pytest.fixture(scope="module")
def locked():
    yield from client_of(TOKEN)


@pytest.mark.parametrize(
    ("host", "code"),
    [("localhost:80", 200), ("[::1]:80", 200), ("127.0.0.1", 200), ("a.example", 403), ("127.0.0.1.a.example", 403)],
)
def test_without_a_token_only_this_machines_names_are_answered(local, host, code):
    assert local.get("/", headers={"Host": host}).status_code == code


def test_only_the_servers_own_pages_may_call_it(local):
    origins = [str(local.base_url), "http://a.example", "http://127.0.0.1:1", "null"]
    assert [local.post("/", headers={"Origin": origin}).status_code for origin in origins] == [200, 403, 403, 403]


def test_a_large_body_is_refused_whether_or_not_it_says_so(local):
    assert local.post("/", content=b"x" * 100).text == "100"
    assert local.post("/", content=b"x" * 101).status_code == 413
    assert local.post("/", content=iter([b"x" * 60] * 2)).status_code == 413


def test_a_token_is_shown_as_a_bearer_or_as_a_password(locked):
    assert locked.get("/", headers={"Authorization": f"Bearer {TOKEN}", "Host": "a.example"}).status_code == 200
    assert locked.get("/", auth=("anyone", TOKEN)).status_code == 200
    assert locked.get("/health").status_code == 200
    for shown in (b"", b"Bearer", b"Bearer " + TOKEN[1:].encode(), TOKEN.encode(), b"Basic a", b"Bearer \xff"):
        assert locked.get("/", headers={"Authorization": shown}).status_code == 401


def test_any_address_but_loopback_needs_a_token(monkeypatch, tmp_path):
    monkeypatch.delenv("MAVM_TOKEN", raising=False)
    assert token_for("localhost") is None
    for host in ("0.0.0.0", "::", "", "a.example"):
        with pytest.raises(InputError, match="needs a token"):
            token_for(host)
    monkeypatch.setenv("MAVM_TOKEN", "short")
    with pytest.raises(InputError, match="MAVM_TOKEN: a token is 16"):
        token_for("0.0.0.0")
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    assert token_for("0.0.0.0", tmp_path / "token") == TOKEN


def test_a_taken_port_is_named():
    with listen("127.0.0.1", 0) as taken, pytest.raises(InputError, match=f"port {taken.getsockname()[1]}"):
        listen(*taken.getsockname())
