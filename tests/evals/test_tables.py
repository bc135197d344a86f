import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk_evals.tables import read_table


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", '\ufeff\r\nPrompt , Expected Text,\r\n"é, so?", no,\r\n,,\r\n'),
        ("t.CSV", "sep=;\nprompt;expected_text\né, so?;no"),
        ("t.tsv", "prompt\texpected-text\ré, so?\tno\r"),
        ("t.json", '\ufeff{"cases": [{"prompt": "é, so?", "expected_text": "no"}]}'),
        ("t.jsonl", '\r\n{"prompt": "é, so?", "expected_text": "no"}\r\n\r\n'),
        ("t.yml", "---\n- prompt: é, so?\n  expected_text: no\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert [(row["prompt"], row["expected_text"]) for row in read_table(tmp_path / name)] == [("é, so?", "no")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"a,b\n1,2,3", "Line 2 has a value in a column with no name"),
        ("t.csv", b"a,b\n1", "Line 2 has 1 of"),
        ("t.csv", b'a,b\n"1,2\n3,4', "quote"),
        ("t.csv", b"a,A\n1,2", "twice"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", "a\né".encode("utf-16"), "not UTF-8"),
        ("t.jsonl", b"{}\n{", "Line 2"),
        ("t.json", b'[{"a": 1, "a": 2}]', "'a' twice"),
        ("t.yaml", b"- a: 1\n  a: 2", "line 1 has a key twice"),
        ("t.json", b"[1]", "Row 1"),
        ("t.yaml", b"- a: [", "line"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidError, match=cause):
        read_table(tmp_path / name)


cells = st.text('ab é,;|"\n\t', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.fixed_dictionaries({"a": cells, "b": cells}), min_size=1), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_is_read_back(tmp_path, rows, delimiter):
    writer = csv.DictWriter(text := io.StringIO(), ["a", "b"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    assert read_table(tmp_path / "t.csv") == rows
