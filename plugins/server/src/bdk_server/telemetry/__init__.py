"""OpenTelemetry traces and metrics, made from an agent's events. The SDK is imported only if they are wanted."""

import os

from bdk.serving import Mount, Service

SIGNALS = ("traces", "metrics")


def exporter_for(signal: str) -> str | None:
    """The exporter that the standard variables ask for. Unlike the SDK's default, none is assumed."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    if named := os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").strip().lower():
        return None if named == "none" else named
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT")
    return "otlp" if any(os.environ.get(name, "").strip() for name in endpoints) else None


def service(mount: Mount) -> Service | None:
    if not any(map(exporter_for, SIGNALS)):
        return None
    from bdk_server.telemetry.exporting import Telemetry

    return Telemetry(mount)
