import pytest

pytest.register_assert_rewrite("tests.scm.suite", "tests.scm.conduct", "tests.scm.payloads")
