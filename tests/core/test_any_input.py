"""Whatever text the core's small parsers get, they give a result or a clear error."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bdk import distributions
from bdk.errors import InvalidError
from bdk.logins import Logins
from bdk.network import retry_after_seconds
from bdk.redaction import Redactor

in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=14).map("".join)


@in_a_folder
@given(made_of("[bdk]\n", "[", "]", "=", "\n", "\r\n", "#", "a", "a.b:c", " "))
def test_entry_points(tmp_path, monkeypatch, text):
    (tmp_path / "entry_points.txt").write_bytes(text.encode() + b"\xff")
    monkeypatch.setattr(distributions, "_folders", lambda: {"pack": str(tmp_path)})
    assert len(list(distributions.entry_points("bdk"))) <= text.count("=")


@in_a_folder
@given(
    made_of("{", "}", "[", "]", "1", '"x"', "null", ",", ":").flatmap(
        lambda part: st.sampled_from([part, f'{{"version":1,"hosts":{{"a":{{"token":{part}}}}}}}'])
    )
)
def test_a_file_of_logins(tmp_path, monkeypatch, text):
    monkeypatch.setenv("BDK_CONFIG_DIR", str(tmp_path))
    (tmp_path / "logins.json").write_bytes(text.encode())
    with suppress(InvalidError):
        entries = Logins("logins.json", "hosts", "token", "test", "bdk login").entries()
        assert all(isinstance(entry["token"], str) for entry in entries.values())


@given(made_of("Mon, ", "4 ", "Jan ", "2027 ", "99999999999 ", "16:00:00 ", "25:", "GMT", "+9999", "-", ",", "."))
def test_a_retry_after_header(header):
    assert isinstance(retry_after_seconds(header), float | None)


@pytest.mark.parametrize("name", ["A_TOKEN", "OTEL_EXPORTER_OTLP_HEADERS"])
@given(before=made_of("://", ":", "@", "?key=", "Bearer "), after=made_of("@", "&", "\n"))
def test_a_secret_is_found_among_any_text(name, before, after):
    redactor = Redactor()
    redactor.learn_named({name: "0123456789abcdefgh"})
    assert "0123456789abcdefgh" not in redactor.text(f"{before}0123456789abcdefgh{after}")


@pytest.mark.parametrize(
    "header", ["api-key=s3cr3t-x", "Authorization=Basic s3cr3t-x", "authorization=Bearer%20s3cr3t-x", "key=s3cr3t%2Dx"]
)
def test_a_short_secret_in_a_list_of_headers_is_known_by_its_name(header):
    redactor = Redactor()
    redactor.learn_named({"OTEL_EXPORTER_OTLP_HEADERS": f"x-dataset=agents, {header}"})
    assert redactor.text("agents s3cr3t-x") == "agents [redacted]"
