import base64
import hashlib
import json
import os
import pty
import sqlite3
import stat
import subprocess
import time
from contextlib import closing
from urllib.parse import parse_qsl

import httpx
import jwt
import keyring
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from keyring.backend import KeyringBackend

from bdk.errors import BdkError
from bdk.interpreter import launch_for
from bdk.testing import run
from bdk_hosting import credentials
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.vault import Vault
from tests.hosting.plane import printed, start
from tests.loopback import Handler, Loopback

URL = "https://plane.example"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("BDK_CONFIG_DIR", str(tmp_path / "config"))
    return tmp_path / "config"


def test_the_order_of_sources(config, monkeypatch):
    credentials.store(URL, "stored")
    assert stat.S_IMODE((config / "credentials.json").stat().st_mode) == 0o600
    (config / "key").write_bytes(b"\xef\xbb\xbffiled\r\n")
    seen = [credentials.find_account({}).api_key]
    for name, value in (("SERVICE_ACCOUNT_KEY", "service"), ("API_KEY_FILE", config / "key"), ("API_KEY", "set")):
        monkeypatch.setenv(f"BDK_{name}", str(value))
        seen.append(credentials.find_account({}).api_key)
    seen.append(credentials.find_account({"api-key": "flag"}).api_key)
    assert seen == ["stored", "service", "filed", "set", "flag"]


def test_a_current_login_that_is_no_address_is_named(config):
    credentials.LOGINS.store(URL, "stored", current=7)
    with pytest.raises(BdkError, match=r"current login in .*credentials\.json"):
        credentials.find_account({})


def test_a_key_goes_only_to_its_own_backend(config, monkeypatch):
    credentials.store(URL, "stored")
    monkeypatch.setenv("CURSOR_API_KEY", "cursor")
    assert credentials.find_account({}).api_key == "stored"
    monkeypatch.setenv("CURSOR_API_BASE_URL", "https://other.example/")
    assert credentials.find_account({}).api_key == "cursor"
    monkeypatch.setenv("BDK_API_BASE_URL", "https://third.example")
    assert credentials.find_account({}) is None
    monkeypatch.setenv("BDK_API_BASE_URL", "http://third.example")
    with pytest.raises(BdkError, match="HTTPS"):
        credentials.find_account({})


def test_what_is_not_a_key_is_named(plane, config):
    done = run("login", "--url", plane.url, input='{\n  "apiKey": "bdk_key_secret"\n}\n')
    assert (done.returncode, "is not a key" in done.stderr, "secret" in done.stderr) == (1, True, False)


class MemoryKeyring(KeyringBackend):
    priority, kept = -1, {}

    def get_password(self, service, username):
        return self.kept.get((service, username))

    def set_password(self, service, username, password):
        self.kept[service, username] = password

    def delete_password(self, service, username):
        del self.kept[service, username]


def test_the_keyring_is_used_where_there_is_one(config, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", MemoryKeyring())
    credentials.store(URL, "the-key")
    assert "the-key" not in (config / "credentials.json").read_text()
    assert credentials.find_account({}).api_key == "the-key"
    assert credentials.forget(URL)
    assert (MemoryKeyring.kept, credentials.find_account({})) == ({}, None)


def test_an_invitation_signs_in_once_and_the_key_can_be_revoked(plane, config, tmp_path):
    invitation = plane.operate("invite", "ada@example.com", "--team", "acme").stdout.strip()
    log = tmp_path / "login.log"
    with start("login", "--url", plane.url, "--key-name", "<b>laptop", log=log) as login:
        try:
            page = printed(login, log, r"Open (\S+)\n")
            assert "&lt;b&gt;laptop" in httpx.get(page).text
            assert httpx.post(page, data={"invitation": "a guess"}).status_code == 401
            assert httpx.post(page, data={"invitation": invitation}).status_code == 200
            assert login.wait(60) == 0
        finally:
            login.kill()
    me = run("whoami", "--json").json
    assert (me["user"], me["team"], me["keyName"]) == ("ada@example.com", "acme", "<b>laptop")

    second = httpx.post(f"{plane.url}/v1/logins", json={"keyName": "again"}).json()
    assert httpx.post(second["url"], data={"invitation": invitation}).status_code == 401
    assert httpx.post(f"{plane.url}/v1/logins/{second['code']}", json=second).json() == {"apiKey": None}

    plane.operate("keys", "revoke", me["keyId"])
    (listed,) = (key for key in plane.operate("keys", "list", "--json").json["keys"] if key["id"] == me["keyId"])
    assert listed["revokedAt"]
    assert "revoked" in run("whoami").stderr
    assert run("logout", "--json").json["removed"]
    assert credentials.find_account({}) is None


def test_init_offers_login_on_a_terminal(plane, config, tmp_path):
    keyboard, terminal = pty.openpty()
    launch, log = launch_for(None, "init", str(tmp_path / "new"), "--no-install"), tmp_path / "log"
    env = launch.env | {"BROWSER": "true"}
    with log.open("wb") as output, subprocess.Popen(launch.argv, env=env, stdin=terminal, stderr=output) as init:
        try:
            printed(init, log, "(skills for coding agents)")
            os.write(keyboard, b"n\n")
            printed(init, log, "(Sign in to a control plane)")
            os.write(keyboard, f"y\n{plane.url}\n".encode())
            assert printed(init, log, r"Open (\S+)\n").startswith(f"{plane.url}/login/")
        finally:
            init.kill()
            os.close(keyboard)
            os.close(terminal)


class Provider(Handler):
    """OpenID Connect Core's code flow, with Discovery and PKCE."""

    def do_GET(self):  # noqa: N802
        issuer = self.server.issuer
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.server.key.public_key(), as_dict=True)
        places = {name: f"{issuer}/{name}" for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")}
        found = {"keys": [public | {"kid": "one"}]} if self.path == "/jwks_uri" else places | {"issuer": issuer}
        self.answer(200, json.dumps(found).encode())

    def do_POST(self):  # noqa: N802
        form, asked = dict(parse_qsl(self.body().decode())), self.server.asked
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        given = (self.headers["Authorization"], challenge.decode(), form["redirect_uri"])
        if given != (f"Basic {base64.b64encode(b'bdk:shh').decode()}", asked["code_challenge"], asked["redirect_uri"]):
            return self.answer(400, b'{"error": "invalid_grant"}')
        claims = {"iss": self.server.issuer, "aud": "bdk", "sub": "1", "iat": int(time.time()), "nonce": asked["nonce"]}
        claims |= {"exp": time.time() + 600, "email": "Ada@example.com", "email_verified": True} | self.server.changes
        key = ec.generate_private_key(ec.SECP256R1()) if claims.get("forged") else self.server.key
        return self.answer(200, json.dumps({"id_token": jwt.encode(claims, key, "ES256", {"kid": "one"})}).encode())


@pytest.fixture(scope="module")
def provider(plane):
    with Loopback(Provider) as server:
        server.issuer, server.key = f"http://127.0.0.1:{server.server_port}", ec.generate_private_key(ec.SECP256R1())
        options = ("--team", "sso", "--issuer", server.issuer, "--client-id", "bdk", "--allow", "@example.com")
        assert plane.operate("oidc", *options, input="shh\n").returncode == 0
        yield server


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 200),
        ({"email": "ada@evilexample.com"}, 403),
        ({"email_verified": False}, 403),
        ({"aud": "another"}, 401),
        ({"iss": "https://another.example"}, 401),
        ({"nonce": "another"}, 401),
        ({"exp": 1}, 401),
        ({"forged": True}, 401),
    ],
)
def test_oidc(plane, provider, changes, status):
    with httpx.Client(base_url=plane.url, verify=False) as browser:
        login = browser.post("/v1/logins", json={"keyName": "laptop"}).json()
        sent = browser.post(login["url"], data={"team": "sso"})
        provider.asked, provider.changes = httpx.URL(sent.headers["location"]).params, changes
        back = f"{provider.asked['redirect_uri']}?code=c&state={provider.asked['state']}"
        assert browser.get(back, headers={"Cookie": ""}).is_error
        assert browser.get(back).status_code == status
        assert browser.post(f"/v1/logins/{login['code']}", json={"secret": "a guess"}).status_code == 401
        key = browser.post(f"/v1/logins/{login['code']}", json=login).json()["apiKey"]
        me = browser.get("/v1/me", headers={"Authorization": f"Bearer {key}"}).json()
    assert (me.get("user"), me.get("team")) == (("ada@example.com", "sso") if status == 200 else (None, None))


@pytest.mark.parametrize(("origin", "status"), [("https://other.example", 403), ("null", 403), (None, 303)])
def test_only_the_sign_in_page_can_send_a_browser_to_the_provider(plane, provider, origin, status):
    login = httpx.post(f"{plane.url}/v1/logins", json={"keyName": "laptop"}, verify=False).json()
    sent = httpx.post(login["url"], data={"team": "sso"}, headers={"Origin": origin or plane.url}, verify=False)
    assert (sent.status_code, "set-cookie" in sent.headers) == (status, status == 303)


def test_state_that_cannot_be_read_is_refused(tmp_path):
    with closing(Database(tmp_path)) as database:
        Vault(database).put("owner", "NAME", "value")
        (tmp_path / "secret.key").unlink()
        with pytest.raises(BdkError, match="Restore it"):
            Vault(database)
    with closing(sqlite3.connect(tmp_path / "hosting.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(BdkError, match="newer bdk"):
        Database(tmp_path)


def test_a_key_made_in_another_folder_says_so(tmp_path):
    first, second = (run("hosting", "keys", "create", "--state-root", str(tmp_path)).stderr for _ in range(2))
    assert f"a new control plane in {tmp_path}" in first
    assert "new control plane" not in second
