"""The SDK's providers, configured by the standard variables, and the service that feeds them."""

import asyncio
import contextlib
import os
from functools import cache
from importlib.metadata import version

from opentelemetry import metrics, trace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

from bdk.errors import UnsupportedError
from bdk.serving import Health, Mount
from bdk.threads import in_thread
from bdk_server.telemetry import SIGNALS, exporter_for
from bdk_server.telemetry.recorder import Recorder


class Telemetry:
    def __init__(self, mount: Mount) -> None:
        self._host = mount.host
        self._tracing, self._metering = _tracer_provider(), _meter_provider()
        scope = ("bdk", version("bdk-server"))
        tracer = (self._tracing or trace.NoOpTracerProvider()).get_tracer(*scope)
        meter = (self._metering or metrics.NoOpMeterProvider()).get_meter(*scope)
        self._recorder = Recorder(mount.host.project.name, tracer, meter)
        self._watching = contextlib.ExitStack()

    async def start(self) -> None:
        self._watching.enter_context(self._host.watch(self._recorder.record))

    async def drain(self) -> None:
        self._watching.close()
        self._recorder.close()
        await asyncio.gather(*(in_thread(each.force_flush) for each in (self._tracing, self._metering) if each))

    async def health(self) -> Health:
        return Health(details={signal: exporter_for(signal) for signal in SIGNALS})


# One of each for the process. `drain` flushes them, within its time limit; the SDK's exit hook would have none.
@cache
def _tracer_provider() -> TracerProvider | None:
    if (name := _checked_exporter("traces")) is None:
        return None
    provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter() if name == "otlp" else ConsoleSpanExporter()))
    return provider


@cache
def _meter_provider() -> MeterProvider | None:
    if (name := _checked_exporter("metrics")) is None:
        return None
    reader = PeriodicExportingMetricReader(OTLPMetricExporter() if name == "otlp" else ConsoleMetricExporter())
    return MeterProvider([reader], _resource(), shutdown_on_exit=False)


def _resource() -> Resource:
    resource = Resource.create()
    unnamed = str(resource.attributes.get(SERVICE_NAME)).startswith("unknown_service")
    return resource.merge(Resource({SERVICE_NAME: "bdk"})) if unnamed else resource


def _checked_exporter(signal: str) -> str | None:
    name = exporter_for(signal)
    if name not in (None, "otlp", "console"):
        raise UnsupportedError(f"OTEL_{signal.upper()}_EXPORTER must be otlp, console or none, not '{name}'.")
    variables = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    variable = next((each for each in variables if os.environ.get(each, "").strip()), None)
    if name == "otlp" and variable and os.environ[variable].strip().lower() != "http/protobuf":
        raise UnsupportedError(f"{variable} must be http/protobuf. Collectors take that on port 4318.")
    return name
