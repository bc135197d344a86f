"""Compares a call to the stand-in with GitLab's Swagger 2 description."""

import re

TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
LEFT_OUT = re.compile(r"/api/v4/users?(/\d+)?|.*/(notes(/\d+)?|discussions)")
"""GitLab 18's description lacks these operations."""
MISTYPED = re.compile(r"answer\.(access_level|draft|labels|(source|target)_project_id)$")
"""It calls these strings, against the API docs."""
UNMARKED_LISTS = re.compile(r"(/diffs answer|answer\.(reviewers|approved_by))$")
"""For these it gives one item's schema."""


def misfits(document, schema, value, where, *, whole):
    """Unlike JSON Schema, this refuses unknown fields. An answer need not be `whole`, and may hold nulls."""
    if "$ref" in schema:
        schema = document["definitions"][schema["$ref"].rpartition("/")[2]]
    if (value is None and not whole) or MISTYPED.search(where):
        return
    if UNMARKED_LISTS.search(where) and schema.get("type") != "array":
        schema = {"type": "array", "items": schema}
    if not isinstance(value, TYPES.get(schema.get("type"), object)) or value not in schema.get("enum", [value]):
        yield f"{where} should be {schema.get('enum') or schema['type']}"
    elif isinstance(value, list):
        for each in value:
            yield from misfits(document, schema.get("items", {}), each, f"{where}[]", whole=whole)
    elif fields := schema.get("properties"):
        yield from (f"{where} lacks {name}" for name in schema.get("required", ()) if whole and name not in value)
        yield from (f"{where} has no {name}" for name in value.keys() - fields)
        for name in value.keys() & fields:
            yield from misfits(document, fields[name], value[name], f"{where}.{name}", whole=whole)


def faults(document, call):
    for template in sorted(document["paths"], key=lambda template: template.count("{")):
        operation = document["paths"][template].get(call.method.lower())
        if operation and re.fullmatch("[^/]+".join(map(re.escape, re.split(r"\{\w+\}", template))), call.path):
            yield from _faults(document, operation, call, f"{call.method} {template}")
            return
    if not LEFT_OUT.fullmatch(call.path):
        yield f"There is no {call.method} {call.path}"


def _faults(document, operation, call, name):
    parameters = operation.get("parameters", ())
    query = {each["name"]: each.get("required") for each in parameters if each["in"] == "query"}
    yield from (f"{name} takes no ?{key}" for key in call.query.keys() - query)
    yield from (f"{name} needs ?{key}" for key in query.keys() - call.query if query[key])
    body = next((each["schema"] for each in parameters if each["in"] == "body"), None)
    if body:
        yield from misfits(document, body, call.json or {}, f"{name} request", whole=True)
    elif call.body:
        yield f"{name} takes no body"
    status, answer, *_ = call.answer
    if (described := operation["responses"].get(str(status))) is None:
        yield f"{name} never answers {status}"
    elif not isinstance(answer, bytes):
        yield from misfits(document, described.get("schema", {}), answer, f"{name} answer", whole=False)
