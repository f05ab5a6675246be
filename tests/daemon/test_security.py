import base64
import ssl
import urllib.error

import pytest
import trustme

from cfstream.errors import CfstreamError
from tests.support.daemon import Client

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
        for path in ("/", "/metrics", "/api/v1/snapshot"):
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
