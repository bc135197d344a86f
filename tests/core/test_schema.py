from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Literal

import jsonschema
import pytest
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk.schema import wire_schema_of
from bdk.text import printable, shorten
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
