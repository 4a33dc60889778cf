"""The review page holds patients' notes: who may reach it, and what it leaves behind."""

import ssl
import subprocess

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from cohortml import open_project
from cohortml.flows.cli import app as cli
from cohortml.review.page.address import Address
from cohortml.review.page.site import Site
from cohortml.runtime.errors import SettingsError, UnavailableError
from tests.review.clinic import Clinic
from tests.review.serving import Visitor, app_of, served


@pytest.fixture
def clinic(tmp_path):
    clinic = Clinic(tmp_path, 6)
    clinic.draw(4)
    return clinic


@pytest.fixture
def app(clinic):
    return app_of(clinic)


@pytest.fixture
def ana(clinic, app):
    visitor = Visitor.of(clinic, app, "Ana")
    visitor.open()
    return visitor


def test_nothing_is_served_without_a_link(app, ana):
    stranger = TestClient(app, base_url=Address().origin)
    pages = ["/", "/answers", "/progress", f"/charts/{ana.chart}", "/review.js", "/docs", "/join/x"]
    for cookies in ({}, dict.fromkeys(ana.client.cookies, "guessed")):
        stranger.cookies = cookies
        assert {stranger.get(path).status_code for path in pages} == {401}
        assert stranger.post(f"/charts/{ana.chart}/notes/1", data=ana.form).status_code == 401


def test_a_link_becomes_a_cookie_that_no_script_reads_and_the_store_cannot_give_it_away(
    clinic, app
):
    _, token = open_project(clinic.folder).invite_reviewer("Ana").split("/join/")
    for address in (Address(), Address(url="https://review.example.org", behind_proxy=True)):
        client = TestClient(app_of(clinic, address), base_url=address.origin)
        response = client.get(f"/join/{token}", follow_redirects=False)
        cookie = response.headers["set-cookie"].lower()
        assert response.headers["location"] == "/" and "httponly" in cookie and "lax" in cookie
        assert ("; secure" in cookie) == address.behind_proxy
    assert token.encode() not in clinic.store.path.read_bytes()


@pytest.mark.parametrize("how", ["revoked", "replaced", "expired"])
def test_a_link_that_has_ended_ends_its_cookie_too(clinic, ana, how):
    project = open_project(clinic.folder)
    if how == "revoked":
        project.revoke_reviewer("ANA")
    elif how == "replaced":
        project.invite_reviewer("ana")
    else:
        link = project.invite_reviewer("Ana", days=1e-9)
        assert ana.client.get(link).status_code == 401
    assert ana.client.get(ana.link).status_code == ana.client.get("/").status_code == 401
    assert ana.answer("asd") == 401 and not clinic.ledger.answers


def test_a_reviewer_reaches_only_their_own_charts(clinic, app, ana):
    ben = Visitor.of(clinic, app, "Ben")
    ben.open()
    for chart in [ana.chart, list(clinic.ledger.drawn)[-1], "..%2Freviews"]:
        ben.chart = chart
        assert ben.client.get(f"/charts/{chart}").status_code == 404
        assert ben.post("notes/1").status_code == ben.post("search", query="e").status_code == 404
        assert ben.answer("asd") == ben.answer("asd", opening=ana.form["opening"]) == 404
    assert ben.client.get("/progress").status_code == 404 and not clinic.ledger.answers


def test_requests_from_other_sites_are_refused(clinic, app, ana):
    ben = Visitor.of(clinic, app, "Ben")
    ben.open()
    assert ana.answer("asd", token="") == ana.answer("asd", token=ben.form["token"]) == 403
    for headers in (
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:9999"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
    ):
        assert ana.post("answer", headers, label="asd").status_code == 403
        assert ana.client.get("/", headers=headers).status_code == 403
    assert not clinic.ledger.answers
    from_mail = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert ana.client.get(ana.link, headers=from_mail).status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("[::1]:8765", 200), ("elsewhere.example", 400), ("", 400)],
)
def test_a_foreign_host_header_is_refused(ana, host, status):
    cookie = "; ".join(f"{name}={value}" for name, value in ana.client.cookies.items())
    assert ana.client.get("/", headers={"host": host, "cookie": cookie}).status_code == status


def test_nothing_may_be_cached_framed_or_loaded_from_elsewhere(ana):
    pages = [ana.client.get(path) for path in ("/", "/review.css", "/missing", "/join/x")]
    for response in [*pages, ana.post("notes/1")]:
        policy = response.headers["content-security-policy"]
        assert response.headers["cache-control"] == "no-store"
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy


def test_an_overlong_form_is_refused(clinic, ana):
    assert ana.answer("asd", comment="x" * 300_000) == 413 and not clinic.ledger.answers


def test_a_fault_shows_no_note_to_the_reviewer_or_the_log(ana, monkeypatch, capfd):
    def fail(*_):
        raise ValueError("SECRET")

    monkeypatch.setattr(Site, "own_chart", fail)
    response = ana.post("notes/1")
    assert response.status_code == 500 and "SECRET" not in response.text + str(capfd.readouterr())


def test_the_audit_trail_says_who_opened_which_chart_and_cannot_be_changed(clinic, app, ana):
    ben = Visitor.of(clinic, app, "Ben")
    ben.open()
    trail = CliRunner().invoke(cli, ["-C", str(clinic.folder), "review", "audit"]).stdout
    rows = [line.replace('"', "").split(",")[1:4] for line in trail.splitlines()[1:]]
    patient = {chart: key[1] for chart, key in clinic.ledger.drawn.items()}
    assert rows == [[n, v.chart, patient[v.chart]] for n, v in (("Ana", ana), ("Ben", ben))]
    with (
        pytest.raises(UnavailableError, match="append-only"),
        clinic.store.transaction() as reviews,
    ):
        reviews.execute("DELETE FROM openings")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"host": "0.0.0.0"}, "need TLS"),
        ({"host": "review.example.org", "url": "https://review.example.org"}, "need TLS"),
        ({"host": "0.0.0.0", "behind_proxy": True}, "--url https://NAME"),
        ({"behind_proxy": True, "url": "http://review.example.org"}, "must start with https"),
        ({"behind_proxy": True, "url": "https://example.org/review"}, "with no path"),
    ],
)
def test_beyond_loopback_it_needs_tls_or_a_declared_proxy(options, problem):
    with pytest.raises(SettingsError, match=problem):
        Address(**options)


@pytest.mark.slow
def test_the_command_serves_tls_on_loopback_and_logs_nothing(clinic, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    trust = ssl.create_default_context(cafile=certificate)
    with served(clinic.folder, "--certificate", certificate, "--key", key) as (server, origin):
        listening = [c.laddr.ip for c in psutil.Process(server.pid).net_connections()]
        with httpx.Client(base_url=origin, verify=trust, trust_env=False, timeout=60) as client:
            ana = Visitor(clinic, client, "Ana")
            assert ana.link.startswith(f"{origin}/join/") and origin.startswith("https:")
            assert ana.open() and "Echocardiogram" in ana.post("notes/1").text
            assert ana.answer("asd") == 204
        server.terminate()
        assert listening == ["127.0.0.1"] and len(server.stdout.read().splitlines()) == 1
