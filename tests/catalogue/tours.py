"""Command lines that between them use every command, by the place where they run. Add each new command here."""

from operator import itemgetter

from tests.catalogue import places
from tests.catalogue.walker import Step
from tests.scm.standin import TOKEN, until


def steps(*entries):
    return [Step(each) if isinstance(each, str) else each for each in entries]


SESSION = {"session": itemgetter("sessionId")}
REPO = "--repo acme/shop"

PROJECT = steps(
    *("version", "help run", "plugins", "doctor", "completions bash", "info", "validate", "manifest", "update"),
    *("serve", "dev", "acp", "mcp", "docs", "playground", "logs", "bridge", "hosting serve", "bitbucket mcp"),
    "init fresh --no-install",
    "init fresh --no-install",
    "convert-automation export.json --no-install",
    "install-skills",
    "install-skills",
    "plugins new acme",
    "call publish",
    "call today",
    "skill forecasts",
    "eval --list",
    "eval a/quick",
    Step("run --message 'weather in Oslo' --events events.ndjson", keep=SESSION, rehearses=True),
    "trajectory --events events.ndjson",
    "eval add oslo --session {session}",
    *("cost --local", "cost {session} --local", "session {session} --local", "sessions --local"),
    "state backup . ../backup",
    "sessions delete {session} --local",
    "sessions prune --before 2999-01-01T00:00:00Z --yes --local",
)

SERVER = steps(
    Step("chat --url {url} --message Hi", keep=SESSION),
    "resume {session} --url {url} --message Again",
    Step("run --url {url} --message 'Refund order 1'", status=1, keep=SESSION, rehearses=True),
    "approve {session} --url {url}",
    "sessions --url {url}",
    "mcp install --client cursor --url {url}",
    Step(
        "eval a/held --no-wait --url {url}",
        keep={"batch": itemgetter("evalId")},
        then=lambda place: until((place.cwd / "evals/started").exists),
    ),
    "eval cancel {batch} --url {url}",
    Step("eval status {batch} --url {url}", status=1),
    "eval status --url {url}",
)

HOSTS = steps(
    *("hosts list", "hosts refresh", "hosts versions", "hosts clean --yes", "hosts current", "hosts select {id}"),
    *("hosts select {id}", "host run status", "hosts kill {id} --yes"),
)

BITBUCKET = steps(
    Step("bitbucket auth login {url}/git --token-stdin --allow-insecure-storage", stdin=TOKEN),
    *(f"bitbucket {line}" for line in ("auth status --check", "auth token-url", "repo list", "events", "forward")),
    "bitbucket replay acme/shop#1 --dry-run",
    *(
        f"bitbucket {line} {REPO}"
        for line in (
            *("repo get", "repo cat OWNERS", "commit list", "commit get {head}"),
            *("branch create next --ref main", "branch list", "tag create v1 --ref main", "tag list", "tag delete v1"),
            *("build set {head} --name ci --state success --url {url}/ci", "build list {head}"),
            *("pr create next --title Next", "pr list", "pr get 1", "pr diff 1", "pr comment 1 --body Fine"),
            *("pr comments 1", "pr update 1 --title Better", "pr review 1 --verdict approved", "pr merge 1"),
            *("pr decline 2", "branch delete next"),
        )
    ),
)

GITHUB = steps(
    "github events",
    "github forward --repo acme/shop --install",
    "github doctor --install",
    "github doctor",
    "github replay acme/shop#1 --dry-run",
)

GITLAB = steps("gitlab events", "gitlab forward", "gitlab replay acme/shop#1 --dry-run")

SLACK = steps(
    "slack setup",
    "slack init --manual --no-prefix",
    "slack manifest --name Desk",
    "slack doctor",
    "slack create --no-prefix",
    "slack icon icon.png",
    "slack destroy --yes",
)

OPERATOR = "--state-root {state} --team acme"
HOSTING = steps(
    Step(f"hosting keys create {OPERATOR}", keep={"spare": itemgetter("id")}),
    f"hosting keys list {OPERATOR}",
    "hosting keys revoke {spare} --state-root {state}",
    f"hosting invite ada {OPERATOR}",
    f"hosting oidc --issuer {{url}} --client-id bdk --public-client --allow @example.com {OPERATOR}",
    *[f"hosting oidc --remove {OPERATOR}"] * 2,
    "login --url {url} --api-key {key}",
    "whoami",
    "bridges",
    Step("account set-git {git}", stdin="a-git-token"),
    "account set-mcp crm https://{git}/mcp --no-token",
    "account list",
    "account unset mcp crm",
    "account unset mcp crm",
    "account webhook",
    "account webhook",
    "account webhook --rotate",
    Step("secrets set agent ONE TWO --create", stdin="first-secret\nsecond-secret\n"),
    "secrets list agent",
    "secrets unset agent TWO",
    "secrets unset agent TWO",
    "deploy",
    "deployments",
    "deployment agent",
    "rotate-token agent",
    "upgrade agent",
    "event-repos agent --repo acme/shop",
    "event-repos agent --repo acme/shop",
    "cancel-runs agent",
    "stop agent",
    "stop agent",
    "delete agent",
    "logout",
    "logout",
)

TOURS = {
    places.project: PROJECT,
    places.server: SERVER,
    places.hosts: HOSTS,
    places.cluster: steps("state copy ."),
    places.bitbucket: BITBUCKET,
    places.github: GITHUB,
    places.gitlab: GITLAB,
    places.slack: SLACK,
    places.oauth: steps("mcp oauth crm"),
    places.hosting: HOSTING,
    places.installation: steps("plugins install ./acme-1-py3-none-any.whl", "plugins uninstall acme"),
}
