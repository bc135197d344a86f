"""Finds a model's files: in a folder, in the Hugging Face cache, or on the hub.

`python -m bdk_local.download [SOURCE]` fetches them ahead of time and prints their folder.
"""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from tqdm import tqdm

from bdk.errors import BdkError, NotFoundError, UnavailableError, UnsupportedError, describe
from bdk.text import printable, shorten
from bdk_local.plugin import DEFAULT_SOURCE
from bdk_local.progress import Progress

Report = Callable[[str, int | None], None]

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")


def model_folder(source: str, report: Report) -> Path:
    """A folder that holds the whole model. One that is already here needs no network."""
    folder = Path(source).expanduser()
    if not (source.startswith((".", "~")) or folder.is_absolute()):
        folder = _from_hub(source, report)
    if not folder.is_dir():
        raise NotFoundError(f"The model folder {folder.absolute()} does not exist, or is not a folder.")
    if missing := _missing_file(folder):
        raise _incomplete(str(folder), missing)
    return folder.absolute()


def _missing_file(folder: Path) -> str | None:
    index = folder / INDEX
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [WEIGHTS]
    return next((name for name in (*SETTINGS, *weights) if not (folder / name).exists()), None)


def _incomplete(source: str, missing: str) -> BdkError:
    return UnsupportedError(f"{source} has no {missing}. The embedded engine needs a chat model in safetensors format.")


def _from_hub(name: str, report: Report) -> Path:
    try:
        cached = hub.try_to_load_from_cache(name, SETTINGS[0])
        if isinstance(cached, str) and not _missing_file(Path(cached).parent):
            return Path(cached).parent
        return _download(name, report)
    except HFValidationError as error:
        raise NotFoundError(
            f"'{name}' is neither a folder such as ./model nor a hub name such as {DEFAULT_SOURCE}."
        ) from error
    except GatedRepoError as error:
        raise UnavailableError(f"{name} is gated. Accept its terms on its hub page, and set HF_TOKEN.") from error
    except RepositoryNotFoundError as error:
        raise NotFoundError(
            f"The hub has no model '{name}'. A private one needs HF_TOKEN. A folder is written local/./{name}."
        ) from error
    except BdkError:
        raise
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        raise UnavailableError(
            f"Cannot download {name} ({shorten(describe(error), 200)}). "
            "Check the name, the network and the disk, or name a folder: local/./PATH."
        ) from error


def _download(name: str, report: Report) -> Path:
    files = [hub.hf_hub_download(name, file, dry_run=True) for file in _wanted_files(name)]
    sizes = {file.filename: (file.file_size or 0) if file.will_download else 0 for file in files}
    total = sum(sizes.values())
    report(f"Downloading {name} ({_size(total)}) to {hub.constants.HF_HUB_CACHE}. This happens once.", None)
    done = 0

    class Meter(tqdm):  # type: ignore[type-arg]
        """The hub's client reports a file's progress only to a tqdm."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(initial=options.get("initial", 0), disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            percent = int(100 * (done + self.n) / max(total, 1))
            report(f"  {percent}% of {_size(total)}", percent)

    for file, size in sizes.items():
        path = hub.hf_hub_download(name, file, tqdm_class=Meter)
        done += size
    return Path(path).parent


def _wanted_files(name: str) -> list[str]:
    """No other formats of the weights. The weights come last, so a model that has them has the rest."""
    offered = [file for file in hub.list_repo_files(name) if "/" not in file]
    for needed in (*SETTINGS, INDEX if INDEX in offered else WEIGHTS):
        if needed not in offered:
            raise _incomplete(name, needed)
    small = [file for file in offered if file.endswith((".json", ".jinja"))]
    return small + [file for file in offered if file.startswith("model") and file.endswith(".safetensors")]


def _size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    try:
        found = model_folder(sys.argv[1] if sys.argv[1:] else DEFAULT_SOURCE, Progress().show)
    except BdkError as failure:
        sys.exit(printable(failure.message))
    print(found)
