from http.server import BaseHTTPRequestHandler

import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bdk.testing import call, serve, write_project
from bdk_server.telemetry import exporter_for
from tests.loopback import Loopback
from tests.server.support import AGENT, turn

TOOL = "from bdk import tool\n\n@tool\ndef divide(n: int) -> float:\n    'One over n.'\n    return 1 / n\n"


@pytest.fixture
def collector():
    received = {"/v1/traces": ExportTraceServiceRequest(), "/v1/metrics": ExportMetricsServiceRequest()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path].MergeFromString(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("content-type", "application/x-protobuf")
            self.send_header("content-length", "0")
            self.end_headers()

    with Loopback(Handler) as server:
        yield f"http://127.0.0.1:{server.server_port}", received


def attributes(item):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes}


def test_a_turn_becomes_spans_and_metrics(tmp_path, env, model, collector):
    url, received = collector
    files = {**AGENT, "bot/tools/divide.py": TOOL, "bot/subagents/scout/instructions.md": "Scout."}
    files["bot/subagents/scout/agent.py"] = "from bdk import Agent\nagent = Agent(description='Scouts.')"
    model.add(call("divide", n=0), call("delegate", subagent="scout", task="Look"), "Found.", "A private reply.")
    with (
        serve(write_project(tmp_path / "helper", files), env={**env, "OTEL_EXPORTER_OTLP_ENDPOINT": url}) as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
    ):
        session = turn(http, message="A private question.")[0]["sessionId"]

    resources = received["/v1/traces"].resource_spans
    assert attributes(resources[0].resource)["service.name"] == "bdk"
    spans = [span for resource in resources for scope in resource.scope_spans for span in scope.spans]
    names = {span.span_id: span.name for span in spans}
    assert sorted((span.name, names.get(span.parent_span_id, "")) for span in spans) == [
        *[("chat scripted", "invoke_agent helper")] * 3,
        ("chat scripted", "invoke_agent scout"),
        ("execute_tool delegate", "invoke_agent helper"),
        ("execute_tool divide", "invoke_agent helper"),
        ("invoke_agent helper", ""),
        ("invoke_agent scout", "invoke_agent helper"),
    ]
    by_name = {span.name: attributes(span) for span in spans}
    assert by_name["execute_tool divide"]["error.type"] == "tool_error"
    assert by_name["chat scripted"]["gen_ai.provider.name"] == "openai"
    assert by_name["invoke_agent helper"]["gen_ai.conversation.id"] == session
    assert by_name["invoke_agent helper"]["gen_ai.usage.input_tokens"] == 40
    assert "private" not in str(received)

    metrics = {each.name: each for each in received["/v1/metrics"].resource_metrics[-1].scope_metrics[0].metrics}
    points = metrics["gen_ai.client.token.usage"].histogram.data_points
    assert {attributes(point)["gen_ai.token.type"]: point.sum for point in points} == {"input": 40, "output": 20}
    assert sum(point.count for point in metrics["gen_ai.client.operation.duration"].histogram.data_points) == 8


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (None, None)),
        ({"OTEL_SERVICE_NAME": "bot"}, (None, None)),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "x"}, ("otlp", None)),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_TRACES_EXPORTER": "none"}, (None, "otlp")),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_SDK_DISABLED": "TRUE"}, (None, None)),
    ],
)
def test_telemetry_is_off_unless_asked_for(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (exporter_for("traces"), exporter_for("metrics")) == expected
