"""Gets the answers to a template's questions, from `--var` and from the terminal."""

import re
from collections.abc import Sequence
from typing import Any

from bdk.cli.command import Command
from bdk.errors import UsageError
from bdk.text import shorten
from bdk_projects.template import Question


async def interview(
    questions: Sequence[Question], assignments: Sequence[str], asker: Command[Any] | None
) -> dict[str, str]:
    """Answers by id. Without an `asker`, a question that `assignments` leave open takes its default."""
    answers = _assigned({question.id: question for question in questions}, assignments)
    for question in questions:
        if question.id in answers:
            continue
        if asker is not None:
            answers[question.id] = await _ask(question, asker)
        elif question.default is not None:
            answers[question.id] = question.default
        else:
            raise UsageError(f'The template asks "{question.prompt}" Answer with --var {question.id}=VALUE.')
    return answers


def _assigned(questions: dict[str, Question], assignments: Sequence[str]) -> dict[str, str]:
    answers: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--var takes id=value, not '{shorten(assignment, 40)}'.")
        if key not in questions:
            raise UsageError(f"The template has no question '{key}'. It has: {', '.join(questions) or 'none'}.")
        if key in answers:
            raise UsageError(f"--var {key} is given twice.")
        answers[key] = _checked(questions[key], value)
    return answers


async def _ask(question: Question, asker: Command[Any]) -> str:
    prompt = f"{question.prompt} ({', '.join(question.choices)})" if question.choices else question.prompt
    while True:
        answer = await asker.ask(prompt, default=question.default)
        try:
            return _checked(question, answer)
        except UsageError as error:
            asker.console.warn(error.message)


def _checked(question: Question, answer: str) -> str:
    answer = answer.strip()
    if answer == question.default:
        return answer
    if question.choices:
        choice = next((choice for choice in question.choices if choice.lower() == answer.lower()), None)
        if choice is None:
            raise UsageError(f"{question.id} must be one of: {', '.join(question.choices)}.")
        return choice
    if question.pattern and not re.fullmatch(question.pattern, answer):
        wanted = f"look like {question.example}" if question.example else f"match {question.pattern}"
        raise UsageError(f"{question.id} must {wanted}")
    if not answer or not answer.isprintable():
        raise UsageError(f"{question.id} must be one line of text.")
    return answer
