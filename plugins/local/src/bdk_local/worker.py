"""The child process that holds the model. It speaks JSON lines.

In: `{id, job}`, which replaces any job under way. With no `id` it only stops that job; with no `job` it is answered
once the model is loaded.
Out: `{status, percent}` while it loads, `{fatal}` if it cannot, and `{id, ...}` chunks up to one with `last`.
"""

import json
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from bdk.errors import BdkError, describe
from bdk.text import shorten

ZERO_WIDTH_SPACE = "\u200b"
SAMPLING = ("temperature", "top_p", "top_k", "repetition_penalty")


class LoadedModel:
    def __init__(self, folder: Path) -> None:
        import mistralrs

        self._request: Any = mistralrs.ChatCompletionRequest
        # Eight bits a weight take a quarter of the memory of the engine's default on a CPU.
        quantise = None if "quantization_config" in _read(folder / "config.json") else "Q8_0"
        which: Any = mistralrs.Which.Plain(str(folder))
        self._runner: Any = mistralrs.Runner(which, in_situ_quant=quantise, token_source="none")

        advised = _read(folder / "generation_config.json")
        self._sampling = {"temperature": 0.0} | {name: advised[name] for name in SAMPLING if name in advised}
        tokens = _read(folder / "tokenizer.json").get("added_tokens", [])
        self._markers = re.compile("|".join(re.escape(token["content"]) for token in tokens if token["special"]))

    def answer(self, messages: list[dict[str, str]], options: dict[str, Any]) -> Iterator[dict[str, Any]]:
        inert = [{**message, "content": self._inert(message["content"])} for message in messages]
        try:
            request = self._request(messages=inert, model="default", stream=True, **self._sampling | options)
            for chunk in self._runner.send_chat_completion_request(request):
                choice = chunk.choices[0]
                yield {"text": choice.delta.content, "reasoning": choice.delta.reasoning_content}
            tokens = [chunk.usage.prompt_tokens, chunk.usage.completion_tokens]
            yield {"last": True, "finish": choice.finish_reason, "tokens": tokens}
        except (ValueError, TypeError, OverflowError) as error:
            limit = re.search(r"sequence length is greater than (\d+)", str(error))
            cause = f"the conversation is longer than its {limit[1]} tokens" if limit else shorten(str(error), 300)
            yield {"last": True, "error": f"The embedded model failed: {cause}.", "overflow": bool(limit)}

    def _inert(self, text: str) -> str:
        """Breaks up the model's control tokens, with which a text could end its turn and speak as the system."""
        text = text.encode(errors="replace").decode()
        return self._markers.sub(lambda marker: marker[0] and marker[0][0] + ZERO_WIDTH_SPACE + marker[0][1:], text)


class Parent:
    def __init__(self) -> None:
        # The engine logs to stdout, so that becomes stderr and the replies get a descriptor of their own.
        self._replies = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)
        self.jobs: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self.wanted: int | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def tell(self, **message: object) -> None:
        self._replies.write(json.dumps(message) + "\n")

    def _listen(self) -> None:
        try:
            # Not sys.stdin, whose lock this thread would hold against the interpreter's shutdown.
            for line in os.fdopen(os.dup(0), "rb"):
                message = json.loads(line)
                self.wanted = message["id"]
                if message["id"]:
                    self.jobs.put(message)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _unwind(*_: object) -> None:
    """Lets the hub's client delete a half-fetched file, which it would never use again."""
    # The parent sends one, and so does `Parent` when its input ends. The second must not cut that short.
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit()


def load(source: str, parent: Parent) -> LoadedModel:
    from bdk_local.download import model_folder

    signal.signal(signal.SIGTERM, _unwind)
    folder = model_folder(source, lambda status, percent: parent.tell(status=status, percent=percent))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    parent.tell(status=f"Loading {source}...", percent=None)
    return LoadedModel(folder)


def serve(model: LoadedModel, parent: Parent) -> None:
    while True:
        message = parent.jobs.get()
        if parent.wanted != message["id"]:
            continue
        for chunk in model.answer(**message["job"]) if message["job"] else [{"last": True}]:
            if parent.wanted != message["id"]:
                break  # The engine stops when its stream is dropped.
            parent.tell(id=message["id"], **chunk)


def main(source: str) -> None:
    parent = Parent()
    try:
        model = load(source, parent)
    except BdkError as error:
        parent.tell(fatal=error.message)
    except Exception as error:
        parent.tell(fatal=f"Cannot load the model {source}: {shorten(describe(error), 300)}")
    else:
        serve(model, parent)


if __name__ == "__main__":
    main(sys.argv[1])
