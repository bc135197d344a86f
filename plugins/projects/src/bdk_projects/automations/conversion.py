"""Puts the whole project together."""

import re

from bdk import registry
from bdk.errors import InvalidError
from bdk.plugin import ModelSpec
from bdk.text import shorten
from bdk_projects.automations import actions, triggers
from bdk_projects.automations.draft import Draft, comment, literal, slug
from bdk_projects.automations.export import Automation, Node

_MARKUP = re.compile(r"@\[([^\[\]\n]{0,500})\]\(action:[^()\s]{0,500}\)")
_PLACEHOLDER = re.compile(r"%%INLINECODE\d+%%")
_PROVIDERS = {r"gpt-|o\d": "openai", "claude-": "anthropic", "gemini-": "gemini", "grok-": "xai"}
_CONVERTED = ("prompts", "triggers", "actions", "model", "memoryEnabled")

_EVAL = """\
from bdk_evals import case


@case(tags=["smoke"])
async def answers(t):
    await t.send("Without using any tool, say in one sentence what you do.")
    t.succeeded()
"""


def convert(automation: Automation) -> Draft:
    draft, workflow = Draft(slug(automation.name or "automation", 48)), automation.workflow
    prompts = workflow.nodes("prompts")
    main = next((each for each in prompts if not each.flag("isFilter") and each.text("prompt").strip()), None)
    if main is None:
        raise InvalidError("The Automation has no prompt. Give it one, and convert it again.")
    _instructions(main, [each for each in prompts if each is not main], draft)
    _settings(automation, main.text("model") or workflow.text("model"), draft)
    triggers.convert(workflow.nodes("triggers"), draft, filtered=any(each.flag("isFilter") for each in prompts))
    actions.convert(workflow.nodes("actions"), draft)
    draft.files["evals/smoke.eval.py"] = _EVAL
    if missing := sorted(draft.packs - {pack.name for pack in registry.installed().packs}):
        draft.steps.insert(0, f"Run `bdk plugins install {' '.join(f'bdk-{pack}' for pack in missing)}`.")
    if not automation.enabled:
        draft.warnings.append("The Automation is not enabled, but the project's triggers are once you serve it.")
    where = f": {automation.url}" if automation.url else "."
    draft.steps.append(f"Before you deploy, disable the Automation, so that both do not answer the same events{where}")
    return draft


def _instructions(main: Node, others: list[Node], draft: Draft) -> None:
    text = _MARKUP.sub(r"\1", main.text("prompt")).replace("\r\n", "\n").strip()
    draft.files["bot/instructions.md"] = text + "\n"
    if lost := sorted(set(_PLACEHOLDER.findall(text))):
        draft.warnings.append(
            f"The export lacks the text of {shorten(', '.join(lost))}. Restore it in bot/instructions.md."
        )
    if others:
        sections = (
            f"## {'Filter' if each.flag('isFilter') else 'Prompt'}\n\n{each.text('prompt')}\n" for each in others
        )
        draft.files["other-prompts.md"] = "\n".join(sections)
        draft.warnings.append(
            "Only one prompt is used. The others, filters too, are in other-prompts.md, and do not run."
        )


def _settings(automation: Automation, model: str, draft: Draft) -> None:
    workflow, notes, settings = automation.workflow, [], []
    provider = next((name for start, name in _PROVIDERS.items() if re.match(start, model)), None)
    if provider in registry.installed().declared(ModelSpec):
        settings.append(f"model={literal(f'{provider}/{model}')}")
        draft.steps.append(f"Verify: {provider} calls the model '{shorten(model)}' too. Put its key in .env.local.")
    elif model:
        notes.append(comment("model", model))
        draft.warnings.append(
            f"No installed provider is known to have the model '{shorten(model)}'. Name one in bot/agent.py."
        )
    if automation.description:
        settings.append(f"description={literal(automation.description)}")
    if workflow.flag("memoryEnabled"):
        settings.append('tools=["memory"]')
        draft.warnings.append("Memory starts empty, and belongs to a session's owner or conversation.")
    for key in workflow.beyond(*_CONVERTED):
        notes.append(re.sub(r"(?<=://)[^/@\s\"]{1,500}@", "", comment("Not applied", {key: workflow.fields[key]})))
        if "disabled" in key.lower():
            draft.warnings.append(
                "The Automation's disabled tools are not enforced. Leave them out of Agent(tools=...), and limit "
                "each connection's and channel's tools. Instructions are no safeguard."
            )
        else:
            draft.warnings.append(f"{shorten(key)} is not applied. It is a comment in bot/agent.py.")
    call = "".join(["agent = Agent(", *(f"\n    {each}," for each in settings), "\n" * bool(settings), ")"])
    draft.files["bot/agent.py"] = "\n".join(["from bdk import Agent", "", *notes, call, ""])
