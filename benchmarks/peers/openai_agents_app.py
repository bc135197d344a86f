"""The workload on openai-agents with SQLiteSession. As a script: one turn, then exit."""

import asyncio
import json
import os

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

set_tracing_disabled(True)


@function_tool
async def get_weather(city: str) -> str:
    """Get the weather."""
    return f"sunny in {city}"


agent = Agent(
    name="bench",
    instructions="Be brief.",
    tools=[get_weather],
    model=OpenAIChatCompletionsModel("scripted", AsyncOpenAI()),
    model_settings=ModelSettings(include_usage=True),
)


async def turn(session, text):
    store = await asyncio.to_thread(SQLiteSession, session, os.environ["DB"])
    try:
        async for event in Runner.run_streamed(agent, text, session=store).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield json.dumps({"delta": event.data.delta}) + "\n"
            elif event.type == "run_item_stream_event" and event.name == "tool_output":
                yield json.dumps({"tool_result": event.item.output}) + "\n"
    finally:
        await asyncio.to_thread(store.close)


def make_app():
    from fastapi import FastAPI, Request
    from fastapi.responses import StreamingResponse

    app = FastAPI()

    @app.post("/sessions/{session}/turns")
    async def send(session: str, request: Request):
        return StreamingResponse(turn(session, (await request.json())["message"]), media_type="application/x-ndjson")

    return app


async def main():
    async for line in turn(os.urandom(8).hex(), "Weather in Paris?"):
        print(line, end="")


if __name__ == "__main__":
    asyncio.run(main())
