from tests.runtime.conftest import start

__all__ = ["start"]
