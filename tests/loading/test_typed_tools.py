import datetime
import enum
import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypedDict

import attrs
import jsonschema
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk import Context, tool
from bdk.errors import InvalidError
from bdk.functions import as_tool


class Unit(enum.Enum):
    METRIC = "metric"
    IMPERIAL = "imperial"


@attrs.frozen
class Point:
    x: int = attrs.field(validator=attrs.validators.ge(0))


@dataclass
class Tree:
    title: str
    children: list["Tree"] = field(default_factory=list)


class Order(pydantic.BaseModel):
    count: int = pydantic.Field(gt=0)
    unit: Unit = Unit.METRIC


class Refund(pydantic.BaseModel):
    reason: str


class Row(TypedDict):
    id: int


def taking(hint, **default):
    def function(value):
        return value

    function.__annotations__ = {"value": hint}
    function.__defaults__ = tuple(default.values())
    return as_tool(tool(function))


@pytest.mark.parametrize(
    ("hint", "sent", "received", "wrong"),
    [
        (str, "a", "a", 1),
        (int, 3, 3, 3.5),
        (float, 3, 3.0, "many"),
        (bool, True, True, "maybe"),
        (Unit, "metric", Unit.METRIC, "other"),
        (Literal["a", "b"], "b", "b", "c"),
        (int | None, None, None, []),
        (int | str, "3", "3", {}),
        (list[Unit], ["imperial"], [Unit.IMPERIAL], "imperial"),
        (dict[str, int], {"a": 1}, {"a": 1}, {"a": "b"}),
        (datetime.date, "2025-01-31", datetime.date(2025, 1, 31), "31/01/2025"),
        (Path, "a/b", Path("a/b"), 3),
        (Row, {"id": 1}, {"id": 1}, {}),
        (Point, {"x": 1}, Point(1), {"x": -1}),
        (Tree, {"title": "a", "children": [{"title": "b"}]}, Tree("a", [Tree("b")]), {"title": "a", "children": [1]}),
        (Order, {"count": 2, "unit": "imperial"}, Order(count=2, unit=Unit.IMPERIAL), {"count": 0}),
        (list[Order] | None, [{"count": 1}], [Order(count=1)], [{}]),
        (Order | None, None, None, {}),
        (Order | Refund, {"reason": "late"}, Refund(reason="late"), {}),
        (Annotated[int, pydantic.Field(ge=1, description="How many.")], 1, 1, 0),
        (list[pydantic.PositiveInt], [1], [1], [0]),
    ],
)
async def test_arguments_arrive_typed_and_checked(hint, sent, received, wrong):
    made = taking(hint)
    jsonschema.validate({"value": sent}, made.parameters)
    result = await made.run(made.parse({"value": sent}), None)
    assert (result, type(result)) == (received, type(received))
    with pytest.raises(InvalidError, match="value"):
        made.parse({"value": wrong})


@pytest.mark.parametrize(
    ("hint", "default"), [(int, 5), (Unit, Unit.METRIC), (list[int], [1]), (Point, Point(1)), (Order | None, None)]
)
@pytest.mark.parametrize("sent", [{}, {"value": None}])
async def test_defaults_apply_when_left_out_or_null(hint, default, sent):
    made = taking(hint, default=default)
    assert not made.parameters.get("required")
    assert await made.run(made.parse(sent), None) == default


def test_null_is_kept_where_the_type_allows_it():
    assert taking(int | None, default=5).parse({"value": None}) == {"value": None}


def test_missing_and_unknown_arguments_are_named():
    with pytest.raises(InvalidError, match="value"):
        taking(int).parse({})
    with pytest.raises(InvalidError, match="extra"):
        taking(int).parse({"value": 1, "extra": 2})


def test_field_as_a_default_is_refused():
    with pytest.raises(InvalidError, match="Annotated"):
        taking(int, default=pydantic.Field(3))


@pytest.mark.parametrize("note", ["Where.", pydantic.Field(description="Where.")])
def test_descriptions_in_annotations(note):
    assert taking(Annotated[str, note]).parameters["properties"]["value"] == {"type": "string", "description": "Where."}


@pytest.mark.parametrize(
    "docstring",
    [
        "Finds it.\n\nArgs:\n    city: Where.\n\nReturns:\n    The weather.",
        "Finds it.\n\n:param city: Where.\n:returns: The weather.",
        "Finds it.\n\nParameters\n----------\ncity : str\n    Where.\n\nReturns\n-------\nstr\n    The weather.",
    ],
)
def test_descriptions_in_docstrings(docstring):
    def find(city: str): ...

    find.__doc__ = docstring
    made = as_tool(tool(find))
    assert made.description == "Finds it.\n\nReturns: The weather."
    assert made.parameters["properties"]["city"]["description"] == "Where."


async def test_the_context_is_hidden_from_the_model_through_decorators_and_string_hints():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    @logged
    @tool
    async def both(unit: "Unit", ctx, other: "Context") -> "OnlyForTypeCheckers":  # noqa: F821
        return unit, ctx, other

    made = as_tool(both)
    assert list(made.parameters["properties"]) == ["unit"]
    assert await made.run(made.parse({"unit": "metric"}), Context) == (Unit.METRIC, Context, Context)
    with pytest.raises(InvalidError, match="ctx"):
        made.parse({"unit": "metric", "ctx": {}})


@tool
def mixed(a: int, b: list[Point], c: Order | None = None, d: Unit = Unit.METRIC, e: Tree | None = None): ...


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["x", "count", "title"]), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from("abcde"), JSON, max_size=2))
def test_any_json_is_accepted_or_refused_cleanly(changes):
    try:
        arguments = as_tool(mixed).parse({"a": 1, "b": [], **changes})
    except InvalidError:
        return
    assert type(arguments["a"]) is int
    assert all(isinstance(point, Point) for point in arguments["b"])
