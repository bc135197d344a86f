from tests.evals.support import evaluate, missed, project

BOOK = "from bdk import tool\n@tool\ndef book(city: str, guest: dict):\n    'Book.'"
CASE = """
@case(script=[call("book", city="Oslo", guest={"name": "A", "age": 3}), "Done"])
async def x(t):
    await t.send("Hi")
    t.called_tool("book")
    for age in (3, 4):
        t.called_tool("book", {"guest": {"age": age}})
        t.called_tool("book", lambda args: args["guest"]["age"] == age)
"""


async def test_a_call_is_matched_by_name_part_or_predicate_and_a_miss_shows_the_real_calls(tmp_path):
    result = (await evaluate(project(tmp_path, CASE, {"bot/tools/book.py": BOOK})))["x"]
    assert [each.passed for each in result.assertions] == [True, True, True, False, False]
    assert all("book({'city': 'Oslo', 'guest': {'name': 'A', 'age': 3}}) completed" in each for each in missed(result))
