"""A marked secret for every setting that holds one."""

import re

from bdk import registry
from bdk.plugin import ModelSpec, Setting

MARK = "PLANTED"


def planted():
    installed = registry.installed()
    settings = [spec for claims in installed.declared(Setting).claims.values() for _, spec in claims if spec.secret]
    names = {"PLAIN_NAME", "SHOP_SLACK_BOT_TOKEN", "SHOP_SLACK_APP_TOKEN"}
    names.update(f"{prefix.upper()}_API_KEY" for prefix in installed.declared(ModelSpec))
    names.update(spec.key for spec in installed.declared(ModelSpec).values() if spec.key)
    names.update(name for spec in settings for name in (spec.name, *spec.aliases))
    assert {"OPENAI_API_KEY", "SLACK_BOT_TOKEN", "GH_TOKEN", "BDK_STORE"} <= names
    values = {name: f"{MARK}-{number}-value" for number, name in enumerate(sorted(names))}
    return values | {
        "SHOP_SLACK_BOT_TOKEN": f"xoxb-{MARK}-bot",
        "SHOP_SLACK_APP_TOKEN": f"xapp-{MARK}-app",
        "GITHUB_APP_PRIVATE_KEY": f"-----BEGIN PRIVATE KEY-----\n{MARK}first\n{MARK}second\n-----END PRIVATE KEY-----",
        "BDK_STORE": f"nosuch://bdk:{MARK}-password@store.invalid/bdk",
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-team={MARK}-key-of-a-team,x-dataset=agents",
    }


def assert_clean(folder, *shown):
    assert not (leaks := re.findall(f".{{0,80}}{MARK}.{{0,40}}", " ".join(map(str, shown)))), leaks
    assert [file for file in folder.rglob("*") if file.is_file() and MARK.encode() in file.read_bytes()] == []
