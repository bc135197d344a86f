"""The bundled templates. Each one's files are in the folder of its name."""

from pathlib import Path

from bdk.templates import Template

_HERE = Path(__file__).parent

DEFAULT = Template(
    _HERE / "default",
    dependencies=["tzdata"],
    next_steps=['bdk run --text --message "What time is it in Tokyo?"', "bdk dev"],
)
