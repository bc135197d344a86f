from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import attrs
import jsonschema
import pytest
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk.schema import wire_schema_of
from bdk.sessions import Send
from bdk.text import camel, printable, shorten
from bdk.wire import from_json, to_json


@frozen
class Cat:
    life_count: int


@frozen
class Dog:
    good_since: datetime


@frozen
class Home:
    main_pet: Cat | Dog | None
    by_name: Mapping[str, Cat]
    spot: tuple[int, str]
    visitors: tuple[Dog, ...] = ()
    size: Literal["small", "large"] = "small"


@given(st.builds(Home, visitors=..., size=...))
def test_values_fit_their_schema_and_come_back(home):
    data = to_json(home)
    jsonschema.validate(data, wire_schema_of(Home, complete=True))
    assert from_json(data, Home) == home


def test_defaults_are_optional_only_on_the_way_in():
    assert wire_schema_of(Home)["required"] == ["mainPet", "byName", "spot"]
    assert wire_schema_of(Home, complete=True)["required"][-2:] == ["visitors", "size"]


def test_paths_are_text():
    assert (to_json([Path("a")]), wire_schema_of(Path)) == (["a"], {"type": "string"})


@pytest.mark.parametrize("data", [{"lifeCount": "9"}, {"lifeCount": True}, {}, [], None])
def test_nothing_is_coerced(data):
    with pytest.raises(InvalidError):
        from_json(data, Cat)


@given(st.text())
def test_text_cannot_act_on_a_terminal(text):
    assert not set(printable(text + "\x1b\x9b\r")) & set("\x1b\x9b\r")
    assert len(shorten(text, 5)) <= 5


@pytest.mark.parametrize("kind", [list[str], tuple[str, ...], Sequence[str], list[str] | None])
@pytest.mark.parametrize("data", ["ab", {"a": 1}])
def test_only_an_array_is_a_list(kind, data):
    assert list(from_json(["a"], kind)) == ["a"]
    with pytest.raises(InvalidError, match="expected list"):
        from_json(data, kind)


def test_a_fault_names_the_field_as_it_was_sent():
    with pytest.raises(InvalidError, match=r"expected dict, got list @ \$.workspaceFiles$"):
        from_json({"message": "", "workspaceFiles": []}, Send)
    with pytest.raises(InvalidError, match=r"@ \$.workspaceFiles\['a_b.c_d'\]$"):
        from_json({"message": "", "workspaceFiles": {"a_b.c_d": 1}}, Send)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([camel(field.name) for field in attrs.fields(Send)]), JSON))
def test_any_json_is_a_value_or_an_invalid_error(fields):
    with suppress(InvalidError):
        request = from_json({"message": "Hi"} | fields, Send)
        assert from_json(to_json(request), Send) == request
