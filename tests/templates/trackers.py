"""Stand-ins for the parts of Jira Cloud's REST API v3 and Linear's GraphQL API that the templates use."""

import base64
import hashlib
import hmac
import json
import re
import time
from uuid import UUID, uuid4

from graphql import build_schema, graphql_sync

from tests.scm.standin import SECRET, TOKEN, Hook, StandIn


def signature(body):
    return hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()


class Tracker(StandIn):
    """Borrows the forges' HTTP server."""

    def __init__(self, folder):
        super().__init__(folder)
        self.issues = {}

    def file(self, title, team="10", **fields):
        number = str(next(self.ids))
        issue = {"id": number, "key": f"SHOP-{number}", "title": title, "team": team, "labels": [], "comments": []}
        self.issues[number] = issue | {"priority": self.unset} | fields
        return self.issues[number]

    def matching(self, team, words):
        return [each for each in self.issues.values() if each["team"] == team and words in each["title"].lower()]


class Jira(Tracker):
    unset, urgent, low = "Medium", "Highest", "Low"

    @property
    def env(self):
        credentials = {"JIRA_EMAIL": "bot@example.com", "JIRA_API_TOKEN": TOKEN}
        return credentials | {"JIRA_BASE_URL": self.url, "JIRA_WEBHOOK_SECRET": SECRET}

    def hook(self, issue, created=True):
        fields = {"summary": issue["title"], "description": None, "project": {"id": issue["team"], "key": "SHOP"}}
        event = "jira:issue_created" if created else "jira:issue_updated"
        payload = {"webhookEvent": event, "issue": {"id": issue["id"], "key": issue["key"], "fields": fields}}
        body = json.dumps(payload).encode()
        headers = {"X-Hub-Signature": f"sha256={signature(body)}", "X-Atlassian-Webhook-Identifier": str(uuid4())}
        return Hook(headers, body)

    def is_comment(self, call):
        return call.method == "POST"

    def said(self, issue):
        paragraphs = (each["body"]["content"] for each in issue["comments"])
        return [[paragraph["content"][0]["text"] for paragraph in each] for each in paragraphs]

    def answer(self, call):
        assert (
            call.headers["authorization"] == "Basic " + base64.b64encode(f"bot@example.com:{TOKEN}".encode()).decode()
        )
        if call.path == "/rest/api/3/search/jql":
            found = self.matching(*re.fullmatch(r'project = (\d+) AND text ~ "([\w ]+)"', call.query["jql"]).groups())
            return 200, {"isLast": True, "issues": [self._found(each) for each in found]}
        number, comments = re.fullmatch(r"/rest/api/3/issue/(\d+)(/comment)?", call.path).groups()
        issue = self.issues[number]
        match call.method, bool(comments):
            case "GET", False:
                return 200, {"id": number, "fields": {"priority": {"name": issue["priority"]}}}
            case "PUT", False:
                return self._edit(issue, call.json["update"])
            case "POST", True:
                assert (call.json["body"]["type"], call.json["body"]["version"]) == ("doc", 1)
                issue["comments"].append(call.json)
                return 201, call.json
            case "GET", True:
                expanded = call.query.get("expand") == "properties"
                return 200, {"comments": [each if expanded else {"body": each["body"]} for each in issue["comments"]]}

    def _found(self, issue):
        fields = {"summary": issue["title"], "status": {"name": "Open"}, "security": issue.get("security")}
        return {"key": issue["key"], "fields": fields}

    def _edit(self, issue, update):
        if "priority" in update and issue.get("no_priority_field"):
            return 400, {"errorMessages": [], "errors": {"priority": "Field 'priority' cannot be set."}}
        issue["labels"] = sorted({*issue["labels"], *(each["add"] for each in update.get("labels", []))})
        for each in update.get("priority", []):
            issue["priority"] = each["set"]["name"]
        return 204, b""


SCHEMA = build_schema("""
input IDComparator { eq: ID }
input TeamFilter { id: IDComparator }
input IssueFilter { team: TeamFilter }
input CommentFilter { id: IDComparator }
input IssueUpdateInput { priority: Int }
input CommentCreateInput { id: String, issueId: String, body: String }
type WorkflowState { name: String! }
type Issue { identifier: String!, title: String!, priority: Float!, state: WorkflowState! }
type IssueSearchPayload { nodes: [Issue!]! }
type Comment { id: ID! }
type CommentConnection { nodes: [Comment!]! }
type Payload { success: Boolean! }
type Query {
  issue(id: String!): Issue!
  searchIssues(term: String!, first: Int, filter: IssueFilter): IssueSearchPayload!
  comments(filter: CommentFilter): CommentConnection!
}
type Mutation {
  issueUpdate(id: String!, input: IssueUpdateInput!): Payload!
  commentCreate(input: CommentCreateInput!): Payload!
}
""")


class Linear(Tracker):
    unset, urgent, low = 0, 1, 4

    @property
    def env(self):
        return {"LINEAR_API_URL": f"{self.url}/graphql", "LINEAR_API_KEY": TOKEN, "LINEAR_WEBHOOK_SECRET": SECRET}

    def hook(self, issue, created=True, age=0):
        data = {"id": issue["id"], "identifier": issue["key"], "title": issue["title"], "teamId": issue["team"]}
        payload = {"type": "Issue", "action": "create" if created else "update", "data": data}
        body = json.dumps(payload | {"webhookTimestamp": int((time.time() - age) * 1000)}).encode()
        return Hook({"Linear-Signature": signature(body), "Linear-Delivery": str(uuid4())}, body)

    def is_comment(self, call):
        return b"commentCreate" in call.body

    def said(self, issue):
        return [each["body"].split("\n\n") for each in issue["comments"]]

    def answer(self, call):
        assert (call.method, call.path, call.headers["authorization"]) == ("POST", "/graphql", TOKEN)
        root = {
            "issue": lambda _, **args: self.issues[args["id"]],
            "searchIssues": self._search,
            "comments": self._comments,
            "issueUpdate": lambda _, **args: self.issues[args["id"]].update(args["input"]) or {"success": True},
            "commentCreate": self._comment,
        }
        result = graphql_sync(SCHEMA, call.json["query"], root, variable_values=call.json["variables"])
        assert not result.errors, result.errors
        return 200, result.formatted

    def _search(self, _, **args):
        found = self.matching(args["filter"]["team"]["id"]["eq"], args["term"].lower())
        return {"nodes": [each | {"identifier": each["key"], "state": {"name": "Open"}} for each in found]}

    def _comments(self, _, **args):
        comments = (each for issue in self.issues.values() for each in issue["comments"])
        return {"nodes": [each for each in comments if each["id"] == args["filter"]["id"]["eq"]]}

    def _comment(self, _, **args):
        assert UUID(args["input"]["id"]).version == 4
        self.issues[args["input"]["issueId"]]["comments"].append(args["input"])
        return {"success": True}
