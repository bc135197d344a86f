"""Keeps every test away from the developer's settings and keys."""

import compileall
import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

PERSONAL_PREFIXES = (
    *("BDK_", "CURSOR_", "AGENT_SERVE_", "GITHUB_", "GH_", "GITLAB_", "BITBUCKET_", "SLACK_", "OTEL_"),
    *("OPENAI_", "ANTHROPIC_", "OLLAMA_", "OPENROUTER_", "XAI_", "GROQ_", "GEMINI_", "GOOGLE_API_KEY"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "NO_COLOR", "FORCE_COLOR"),
)


def pytest_configure(config):
    """Runs before any fixture, so that module-wide servers are isolated too."""
    # Where Python is told to write no bytecode, each of the many processes would compile the source again.
    root = config.rootpath
    for source in (root / "core" / "src", *root.glob("plugins/*/src")):
        compileall.compile_dir(source, quiet=2)

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    settings_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    os.environ.setdefault("UV_CACHE_DIR", str(cache / "uv"))
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))

    home = Path(tempfile.mkdtemp(prefix="bdk-home-"))
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    # Installers keep their choice of package index.
    for name in ("uv/uv.toml", "pip/pip.conf"):
        if (settings_home / name).is_file():
            (home / ".config" / name).parent.mkdir(parents=True)
            shutil.copy(settings_home / name, home / ".config" / name)

    for name in list(os.environ):
        if name.startswith(PERSONAL_PREFIXES) and not name.startswith("BDK_TEST_"):
            del os.environ[name]
    os.environ.update(
        HOME=str(home),
        XDG_CACHE_HOME=str(home / ".cache"),  # Shared by tests that have a HOME of their own.
        XDG_RUNTIME_DIR=str(home),
        BDK_CONFIG_DIR=str(home / ".config" / "bdk"),
        PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
    )
