import ast
import json

from hypothesis import given

from bdk.errors import InvalidError
from bdk_projects.automations import conversion, export
from tests.faults.test_parsers import damaged

GIT = {"repos": ["acme/shop"], "prAction": 4, "branch": "main", "commenterAllowlist": ["a"], "onAdded": True}
KINDS = ("pullRequest", "push", "ciCompleted", "label")
AUTOMATION = {
    "name": "All",
    "workflow": {
        "prompts": [{"prompt": "Work.", "model": "gpt-5"}, {"prompt": "Only bugs.", "isFilter": True}],
        "triggers": [
            {"cron": {"cron": "0 3 * * *"}},
            {"slackTrigger": {"channels": ["C1"]}},
            {"linear": {"team": "a"}},
            *({"git": {kind: dict(GIT), "userAllowlist": ["a"]}} for kind in KINDS),
        ],
        "actions": [{"mcp": {"server": {"name": "Linear"}}}, {"slack": {}}],
    },
}


@given(damaged(AUTOMATION))
def test_a_damaged_export_gives_python_or_says_that_it_is_no_automation(document):
    try:
        files = conversion.convert(export.read(json.dumps(document))).files
    except InvalidError as error:
        outcome = "Automation" in error.message
    else:
        outcome = all(ast.parse(text).body for name, text in files.items() if name.endswith(".py"))
    assert outcome
