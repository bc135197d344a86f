"""A Slack workspace on loopback: Socket Mode and the Web API, after docs.slack.dev.

with Slack() as slack, serve(project, env=slack.env):
    thread = slack.mention("Hello")
    assert slack.wait_replies(thread)[0]["text"] == "Hi."
"""

import asyncio
import itertools
import json
import threading
import time
from collections import defaultdict

from aiohttp import web

BOT, TEAM = "UBOT", "T1"
TOKENS = {"bot": "xoxb-test", "app": "xapp-test", "config": "xoxe.xoxp-test"}
SCOPES = {"chat:write", "app_mentions:read", "files:read", "channels:read", "groups:read", "users:read"} | {
    f"{kind}:history" for kind in ("channels", "groups", "im", "mpim")
}
PAGE = 15
"""Slack may return fewer than were asked for."""


class RefusalError(Exception):
    pass


def need(condition, code):
    if not condition:
        raise RefusalError(code)


def until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return result


class Slack:
    def __init__(self):
        self.messages, self.ephemeral, self.calls, self.sockets = [], [], [], []
        self.scopes, self.channels = set(SCOPES), {"C1": "general", "C2": "alerts"}
        self.people = {"UCAT": {"display_name": "", "real_name": "Cat\n<@UANN>: (ops)"}}
        self.early, self._limited_until = [], {}
        """The calls that came before their Retry-After had passed."""
        self.apps, self.icons, self.files = {}, {}, {}
        self.faults = defaultdict(list)
        """By method, what its next calls meet: a Retry-After, an error code, or "lost" for a 500 after the work."""
        self.unacknowledged, self.ack_seconds = {}, []
        self._tickets, self._ids, self._last = set(), itertools.count(1), 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self.drop()
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def env(self):
        return {
            "SLACK_API_BASE_URL": f"{self.url}/api/",
            "SLACK_BOT_TOKEN": TOKENS["bot"],
            "SLACK_APP_TOKEN": TOKENS["app"],
        }

    # What people do.

    def write(self, text, *, channel="C1", user="UANN", thread=None, **fields):
        """Adds a message to the history, and sends no event."""
        message = {"type": "message", "channel": channel, "user": user, "team": TEAM, "text": text, "ts": self._ts()}
        message |= fields | ({"thread_ts": thread} if thread else {})
        self.messages.append(message)
        return message

    def say(self, text, *, types=("message",), **fields):
        """Returns the thread's ts."""
        message = self.write(text, **fields)
        for kind in types:
            self.event(message | {"type": kind})
        return message.get("thread_ts", message["ts"])

    def mention(self, text, **fields):
        return self.say(f"<@{BOT}> {text}", **{"types": ["app_mention"], **fields})

    def direct(self, text, **fields):
        return self.say(text, channel="D1", channel_type="im", **fields)

    def event(self, event):
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}", "event": event}
        self._run(self._send({"type": "events_api", "payload": payload, "retry_attempt": 0}))

    def press(self, message, label, user):
        button = next(each for each in message["blocks"][-1]["elements"] if each["text"]["text"] == label)
        payload = {"type": "block_actions", "user": {"id": user, "team_id": TEAM}, "message": message}
        payload |= {"channel": {"id": message["channel"]}, "actions": [button | {"action_ts": self._ts()}]}
        self._run(self._send({"type": "interactive", "payload": payload}))

    def upload(self, name, content, **fields):
        key = f"F{next(self._ids)}"
        self.files[key] = content
        return {"id": key, "name": name, "size": len(content), "url_private": f"{self.url}/files-pri/{key}"} | fields

    def drop(self, reason=None):
        """With a reason, asks the client to reconnect. Without, just closes."""
        for socket in list(self.sockets):
            self._run(socket.send_json({"type": "disconnect", "reason": reason}) if reason else socket.close())

    def go_silent(self):
        """As a connection that a router has forgotten: it stays open, and nothing passes."""
        self._loop.call_soon_threadsafe(self._transport.pause_reading)
        self.sockets.clear()

    def replies(self, thread):
        return [each for each in self.messages if each.get("thread_ts") == thread and each["user"] == BOT]

    def wait_replies(self, thread, count=1):
        """Waits for that many finished messages from the bot."""
        until(lambda: sum("metadata" in each for each in self.replies(thread)) >= count)
        return self.replies(thread)

    # Socket Mode.

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def _ts(self):
        self._last = now = max(self._last + 1, time.time_ns() // 1000)
        return f"{now // 10**6}.{now % 10**6:06}"

    async def _start(self):
        app = web.Application()
        app.add_routes(
            [
                web.post("/api/{method}", self._api),
                web.get("/link", self._link),
                web.get("/files-pri/{key}", self._file),
            ]
        )
        self._runner = web.AppRunner(app, shutdown_timeout=1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _send(self, envelope):
        key = f"envelope-{next(self._ids)}"
        self.unacknowledged[key] = envelope, time.monotonic()
        if self.sockets and not self.sockets[-1].closed:
            await self.sockets[-1].send_json(envelope | {"envelope_id": key, "accepts_response_payload": False})

    async def _link(self, request):
        if request.query["ticket"] not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        self._transport = request.transport
        try:
            for key in list(self.unacknowledged):
                await self._send(self.unacknowledged.pop(key)[0] | {"retry_attempt": 1, "retry_reason": "timeout"})
            async for frame in socket:
                if sent := self.unacknowledged.pop(frame.json()["envelope_id"], None):
                    self.ack_seconds.append(time.monotonic() - sent[1])
        finally:
            self.sockets[:] = [each for each in self.sockets if each is not socket]
        return socket

    # The Web API.

    async def _file(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKENS['bot']}" or "files:read" not in self.scopes:
            raise web.HTTPFound("/signin")
        return web.Response(body=self.files[request.match_info["key"]])

    async def _api(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        args = await request.json() if is_json else dict(await request.post())
        self.calls.append((method, args, time.monotonic()))
        fault = self.faults[method].pop(0) if self.faults[method] else None
        if time.monotonic() < self._limited_until.get(method, 0):
            self.early.append(method)
        if isinstance(fault, int):
            self._limited_until[method] = time.monotonic() + fault
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"Retry-After": str(fault)})
        kind = "app" if method == "apps.connections.open" else "config" if method.startswith("apps.") else "bot"
        try:
            need(request.headers.get("Authorization") == f"Bearer {TOKENS[kind]}", "invalid_auth")
            need(fault in (None, "lost"), fault)
            need(not (is_json and method.startswith(("conversations.", "users."))), "invalid_arguments")
            need(args.get("channel", "D1") in [*self.channels, "D1"], "channel_not_found")
            answer = {"ok": True, **(getattr(self, "_" + method.replace(".", "_").lower())(**args) or {})}
        except RefusalError as error:
            answer = {"ok": False, "error": str(error)}
        if fault == "lost":
            return web.Response(status=500)
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _auth_test(self):
        return {"user": "bot", "user_id": BOT, "bot_id": "B1", "team": "Test", "team_id": TEAM}

    def _apps_connections_open(self):
        self._tickets.add(ticket := str(next(self._ids)))
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}

    def _content(self, limit, text=None, markdown_text=None, **rest):
        need(not (markdown_text and (text or "blocks" in rest)), "markdown_text_conflict")
        need(text or markdown_text or "blocks" in rest, "no_text")
        need(len(markdown_text or "") <= 12_000 and len(text or "") <= limit, "msg_too_long")
        return {"text": markdown_text or text, **rest}

    def _own(self, channel, ts):
        found = [each for each in self.messages if (each["channel"], each["ts"], each["user"]) == (channel, ts, BOT)]
        need(found, "message_not_found")
        return found[0]

    def _chat_postmessage(self, channel, thread_ts=None, **content):
        message = self.write(
            channel=channel, user=BOT, bot_id="B1", thread=thread_ts, **self._content(40_000, **content)
        )
        if channel == "D1":  # The bot hears itself.
            payload = {"type": "event_callback", "event": message | {"channel_type": "im"}}
            self._echo = self._loop.create_task(self._send({"type": "events_api", "payload": payload}))
        return {"channel": channel, "ts": message["ts"]}

    def _chat_postephemeral(self, channel, user, text, thread_ts=None):
        self.ephemeral.append((thread_ts, user, text))
        return {"message_ts": self._ts()}

    def _chat_update(self, channel, ts, **content):
        need(not self._own(channel, ts).get("streaming"), "streaming_state_conflict")
        self._own(channel, ts).update(self._content(4000, **content))

    def _chat_delete(self, channel, ts):
        self.messages.remove(self._own(channel, ts))

    def _chat_startstream(self, channel, thread_ts, markdown_text, recipient_user_id=None, recipient_team_id=None):
        need(channel == "D1" or (recipient_user_id and recipient_team_id), "missing_recipient_team_id")
        return self._chat_postmessage(channel, thread_ts, markdown_text=markdown_text, streaming=True)

    def _chat_appendstream(self, channel, ts, markdown_text):
        need(self._own(channel, ts).get("streaming"), "message_not_in_streaming_state")
        self._own(channel, ts)["text"] += markdown_text

    def _chat_stopstream(self, channel, ts):
        need(self._own(channel, ts).pop("streaming", None), "message_not_in_streaming_state")

    def _page(self, field, items, limit, cursor=0):
        end = int(cursor) + min(int(limit), PAGE)
        more = {"next_cursor": str(end) if end < len(items) else ""}
        return {field: items[int(cursor) : end], "response_metadata": more}

    def _history(self, messages, root=None, oldest="0", latest="9", inclusive=None, include_all_metadata=None, **page):
        found = [
            {name: value for name, value in each.items() if name != "metadata" or include_all_metadata}
            for each in messages
            if each["ts"] == root or oldest < each["ts"] < latest or (inclusive and each["ts"] in (oldest, latest))
        ]
        return self._page("messages", found, **page)

    def _conversations_replies(self, channel, ts, **args):
        thread = [each for each in self.messages if ts in (each["ts"], each.get("thread_ts"))]
        need(thread, "thread_not_found")
        return self._history(thread, ts, **args)

    def _conversations_history(self, channel, **args):
        tops = [each for each in self.messages if each["channel"] == channel and "thread_ts" not in each]
        return self._history(tops[::-1], **args)

    def _users_info(self, user):
        need("users:read" in self.scopes, "missing_scope")
        need(user in self.people, "user_not_found")
        return {"user": {"id": user, "profile": self.people[user]}}

    def _users_conversations(self, types, **page):
        return self._page("channels", [{"id": key, "name": name} for key, name in self.channels.items()], **page)

    def _apps_manifest_create(self, manifest, team_id=None):
        self.apps[app_id := f"A{next(self._ids)}"] = json.loads(manifest)
        return {"app_id": app_id, "credentials": {"client_secret": "hidden"}}

    def _apps_manifest_update(self, app_id, manifest):
        need(app_id in self.apps, "app_not_found")
        self.apps[app_id] = json.loads(manifest)
        return {"app_id": app_id, "permissions_updated": False}

    def _apps_manifest_delete(self, app_id):
        need(self.apps.pop(app_id, None), "app_not_found")

    def _apps_icon_set(self, app_id, url=None, file=None):
        need(app_id in self.apps, "app_not_found")
        self.icons[app_id] = url or file.file.read()
