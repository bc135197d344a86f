"""A release that is running."""

import asyncio
import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import aiohttp
from attrs import evolve

from bdk.errors import BdkError, InvalidError
from bdk.text import shorten
from bdk.wire import from_json
from bdk_hosting import rules
from bdk_hosting.plane.config import Config
from bdk_hosting.plane.identities import new_token
from bdk_hosting.plane.journal import Journal
from bdk_hosting.plane.records import Deployment, Release
from bdk_hosting.running import sandbox
from bdk_hosting.running.folders import Folders
from bdk_hosting.running.policy import Policy, endpoints_of
from bdk_hosting.running.probe import Needs
from bdk_server.web.ports import listen_unix
from bdk_server.workers.proxy import ORIGIN, open_client

START_SECONDS = 120
GRACE_SECONDS = 25


class Instance:
    needs: Needs
    process: sandbox.Process

    def __init__(self, config: Config, release: Release, socket_path: Path) -> None:
        self.release = release
        self.token = new_token("agent")
        """The agent's bearer token, which only the alias knows."""
        self.own_key = new_token("deployment")
        """What the agent shows the control plane, for its team's events and account."""
        self.socket_path = socket_path
        self.client = open_client(str(socket_path))
        self._config = config
        self._requests = 0

    async def start(
        self,
        deployment: Deployment,
        folders: Folders,
        secrets: Mapping[str, str],
        mcp_urls: Mapping[str, list[str]],
        journal: Journal,
    ) -> None:
        """Returns once it is healthy. Call `stop` whatever happens."""
        config, release = self._config, self.release
        journal.hide(*secrets.values())
        folders.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        programs, project = folders.venv(release.id) / "bin", folders.source(release) / release.path
        own = {"PATH": f"{programs}:/usr/local/bin:/usr/bin:/bin", "HOME": str(folders.data)}
        own |= {"BDK_DEPLOYMENT": deployment.slug, "BDK_API_BASE_URL": config.local_url, "NO_UPDATE_NOTIFIER": "1"}
        job = sandbox.Job(
            command=[programs / "python", "-P", "-m", "bdk_hosting.running.probe", project],
            cwd=project,
            env={**config.shared_env, **secrets, **own},
            writable=[folders.data],
            read_only=[folders.release(release.id)],
            policy=Policy(domains=tuple(release.allow_domains), private_networks=config.private_networks),
            report=journal.warn,
            redacted=journal.redacted,
        )
        needs = _parse((await sandbox.run(job, config, what="Validation", seconds=START_SECONDS))[-1:])
        connected = [url for name in needs.account_connections for url in mcp_urls.get(name, ())]
        self.needs = evolve(needs, endpoints=[*needs.endpoints, *connected])
        refuse_older_format(deployment, release.version, self.needs.state_format)
        policy = await self._policy()
        if missing := [name for name in self.needs.secret_names if name not in job.env]:
            journal.warn(f"The agent declares secrets that are not set: {', '.join(missing)}. Use bdk secrets set.")
        # Bound out here, so that the agent cannot put another socket in its place.
        with listen_unix(self.socket_path) as listener:
            options = {"dir": project, "mode": "single", "port": 0, "socket-fd": listener.fileno()}
            options |= {"state-root": folders.data / "state", "public-url": config.alias_url(deployment)}
            options |= {"grace": GRACE_SECONDS, "log-format": "jsonl"}
            serve = [str(programs / "python"), "-P", "-m", "bdk", "serve"]
            job = evolve(
                job,
                command=[*serve, *(f"--{name}={value}" for name, value in options.items())],
                env={**job.env, "BDK_BEARER_TOKEN": self.token, "BDK_API_KEY": self.own_key},
                policy=policy,
                inherit=[listener.fileno()],
                output=journal.printed,
            )
            self.process = await sandbox.start(job, config)
        await self._await_health(journal)

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Around a request that `stop` should wait for."""
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    async def stop(self, *, gently: bool = True) -> None:
        try:
            if hasattr(self, "process"):
                deadline = time.monotonic() + GRACE_SECONDS * gently
                while self._requests and time.monotonic() < deadline:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                await self.process.stop((GRACE_SECONDS + 10) * gently)
        finally:
            self.socket_path.unlink(missing_ok=True)
            await self.client.close()

    def _last_words(self, journal: Journal) -> str:
        entries = [journal.entry_of(line) for line in self.process.tail]
        errors = [entry for entry in entries if entry["level"] == "error"]
        return self.process.excess or shorten(" ".join(entry["message"] for entry in errors[-1:] or entries[-3:]), 1000)

    async def _policy(self) -> Policy:
        config, hosts = self._config, self.needs.endpoints
        endpoints = endpoints_of(*(host for host in hosts if not host.startswith("*.")))
        declared = rules.domains([*self.release.allow_domains, *self.needs.egress_domains])
        shared = endpoints_of(*(value for value in config.shared_env.values() if "://" in value))
        policy = Policy(
            domains=(*declared, *(host for host in hosts if host.startswith("*."))),
            endpoints=endpoints,
            trusted=endpoints_of(config.local_url) | (endpoints & shared),
            private_networks=config.private_networks,
        )
        for port, host in policy.loopback.items():
            await policy.addresses(host, port)  # Better refused now than at every turn.
        return policy

    async def _await_health(self, journal: Journal) -> None:
        """The socket is listening already, so the request waits until the server accepts it."""
        headers, timeout = {"Authorization": f"Bearer {self.token}"}, aiohttp.ClientTimeout(total=START_SECONDS)
        try:
            async with self.client.get(f"{ORIGIN}/v1/health", headers=headers, timeout=timeout) as response:
                response.raise_for_status()
                health = await response.json()
        except TimeoutError:
            raise BdkError(f"The agent was not healthy within {START_SECONDS} s. {self._last_words(journal)}") from None
        except aiohttp.ClientError:
            await asyncio.wait([self.process.ended], timeout=10)
            raise BdkError(f"The agent exited as it started: {self._last_words(journal)}") from None
        services = health.get("services", {}).items()
        broken = {name: report.get("error") for name, report in services if report.get("state") == "failed"}
        for name, error in (broken | health.get("brokenRouters", {})).items():
            raise BdkError(f"The agent is not healthy, as '{name}' failed: {error}")


def refuse_older_format(deployment: Deployment, version: int, state_format: int) -> None:
    if state_format < deployment.state_format:
        raise InvalidError(
            f"Release {version} reads state up to format {state_format}, and a later release migrated the state to "
            f"format {deployment.state_format}. Deploy its commit again, which builds it with today's bdk.",
            code="newer_state",
        )


def _parse(last_line: list[str]) -> Needs:
    try:
        return from_json(json.loads(last_line[0]), Needs)
    except (IndexError, ValueError, InvalidError):
        raise BdkError("Validation gave no result: the project's code ended the process, or kept printing.") from None
