import base64
import ssl
import urllib.error

import pytest
import trustme

from cfstream.config.tables import ServerSettings
from cfstream.daemon.http.security import Security
from cfstream.errors import CfstreamError
from tests.support.running.browser import chromium, visit
from tests.support.running.daemon import Client, write_config

TLS = 'tls_certificate = "certificate.pem"\ntls_key = "key.pem"'


def issue_certificate(folder):
    """Returns a client's context that trusts it."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "certificate.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    context = ssl.create_default_context()
    authority.configure_trust(context)
    return context


def test_only_the_health_routes_are_open_without_the_token(serve, monkeypatch, caplog):
    monkeypatch.setenv("MONITOR_TOKEN", "s3cret")
    client = serve(more='token_env = "MONITOR_TOKEN"', token="s3cret")
    for token in (None, "s3cre", "s3cret2", "é"):
        other = Client(client.url, token)
        for path in ("/", "/metrics", "/api/v1/snapshot", "/api/v1/cohorts"):
            assert other.request(path).status == 401
        assert other.post([{"score": 1}]).headers["WWW-Authenticate"].startswith("Bearer")
        assert other.request("/-/healthy").status == other.request("/-/ready").status == 200
    assert client.post([{"score": 1}]).status == 200
    assert client.snapshot()["events"]["read"] == 1
    assert "s3cre" not in caplog.text


def test_a_browser_may_read_with_the_token_as_a_password_but_not_post(serve, tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    browser = serve(more='token_file = "token"')
    assert browser.request("/").headers["WWW-Authenticate"].startswith("Basic")
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:s3cret").decode()}
    assert browser.request("/metrics", headers=basic).status == 200
    assert browser.post([{"score": 1}], basic).status == 401
    assert browser.request("/metrics", headers={"Authorization": "Basic a"}).status == 401


def test_a_reload_rotates_the_certificate_and_the_token(serve, tmp_path):
    (tmp_path / "token").write_text("old")
    old = serve(more=TLS + '\ntoken_file = "token"', token="old", tls=issue_certificate(tmp_path))
    assert old.url.startswith("https://")
    assert old.post([{"score": 1}]).status == 200
    (tmp_path / "token").write_text("new")
    trust = issue_certificate(tmp_path)
    assert old.daemon.reload()
    assert Client(old.url, "new", trust).snapshot()["events"]["read"] == 1
    assert Client(old.url, "old", trust).request("/metrics").status == 401
    with pytest.raises(urllib.error.URLError, match="CERTIFICATE_VERIFY_FAILED"):
        old.request("/metrics")


def test_a_missing_or_foreign_key_is_named(serve, tmp_path):
    issue_certificate(tmp_path)
    trustme.CA().private_key_pem.write_to_path(tmp_path / "key.pem")
    with pytest.raises(CfstreamError, match=r"\[server\].*belong together"):
        serve(more=TLS)
    (tmp_path / "key.pem").unlink()
    with pytest.raises(CfstreamError, match=r"key\.pem: No such file"):
        serve(more=TLS)


def test_the_warning_about_exposure_reaches_the_log(serve, monkeypatch, logged):
    monkeypatch.setattr("cfstream.config.tables._is_loopback", lambda host: False)
    serve()
    assert "without TLS or a token" in logged("exposed")[0]


def status_as(client, host, path="/metrics"):
    return client.request(path, headers={"Host": host}).status


def test_on_loopback_without_a_token_only_known_hosts_are_served(serve):
    client = serve(more='allowed_hosts = ["Monitor.example"]')
    known = ["localhost", "LOCALHOST.:1", "a.localhost", "[::1]:9817", "monitor.example:443"]
    assert {status_as(client, host) for host in known} == {200}
    unknown = ["other.example", "localhost.example", "127.0.0.1.example:9817", "[x]"]
    assert {status_as(client, host) for host in unknown} == {403}
    assert status_as(client, "other.example", "/-/healthy") == 200


@pytest.mark.parametrize(
    ("given", "is_served"),
    [
        ({}, False),
        ({"allowed_hosts": ("*",)}, True),
        ({"token_env": "PATH"}, True),
        ({"listen": "0.0.0.0:9817"}, True),
        ({"listen": "0.0.0.0:9817", "allowed_hosts": ("cfstream",)}, False),
    ],
)
def test_which_servers_take_any_host(given, is_served):
    security = Security(None, None, ServerSettings(**given).host_names())
    assert security.serves("other.example") == is_served


def test_an_allowed_host_with_a_port_is_a_mistake():
    with pytest.raises(CfstreamError, match="without a scheme or a port"):
        ServerSettings(allowed_hosts=("monitor.example:9817",))


def test_a_browser_that_sends_only_an_origin_is_judged_by_that(serve):
    client = serve()
    origins = ["https://other.example", "null", "http://127.0.0.1:1", client.url]
    statuses = [client.post([{"score": 1}], {"Origin": origin}).status for origin in origins]
    assert statuses == [403, 403, 403, 200]


@pytest.mark.parametrize("line", ['token_file = "token"', 'allowed_hosts = ["a.example"]'])
def test_a_reload_that_has_lost_a_guard_is_refused(serve, tmp_path, monkeypatch, logged, line):
    monkeypatch.setattr("cfstream.config.tables._is_loopback", lambda host: False)
    (tmp_path / "token").write_text("s3cret")
    client = serve(more=line)
    write_config(tmp_path)
    assert not client.daemon.reload()
    assert f"has lost {line.split()[0]}" in logged("reload_failed")[0]
    assert status_as(client, "other.example") in (401, 403)


@pytest.mark.slow
def test_another_sites_page_can_link_to_the_daemon_but_not_post(serve):
    client = serve()
    events, other_site = f"{client.url}/api/v1/events", client.url.replace("127.0.0.1", "localhost")
    post = """url => fetch(url, {method: "POST", mode: "no-cors", body: '{"score": 1}'})"""
    form = f"""<form method=post enctype=text/plain action={events}>
        <input name='{{"score": 1, "x": "' value='"}}'><button>Send</button></form>"""
    with chromium() as browser, visit(browser, f"{other_site}/-/healthy") as seen:
        page = seen.page
        page.evaluate(post, events)
        for content, status in ((form, 403), (f"<a href={client.url}/api/v1/snapshot>Go</a>", 200)):
            page.goto(f"{other_site}/-/healthy")
            page.evaluate("content => document.body.innerHTML = content", content)
            with page.expect_response(lambda reply: reply.url.startswith(client.url)) as reply:
                page.locator("button, a").click()
            assert reply.value.status == status
        assert client.snapshot()["events"]["read"] == 0
        page.goto(f"{client.url}/-/healthy")
        page.evaluate(post, events)
    assert client.snapshot()["events"]["read"] == 1
