"""A fact to change, and the prompts that test the change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from editsuite.contracts.errors import EditSuiteError

SLOT = "{}"


@dataclass(frozen=True)
class Request:
    """Make the model continue `prompt` with `target_new`. Build one with `Request.parse`."""

    prompt: str
    target_new: str
    target_true: str | None = None
    subject: str | None = None
    subject_end: int | None = None
    """The index in `prompt` just past the subject; None where the prompt does not hold it."""

    @classmethod
    def parse(
        cls, prompt: str, target_new: str, target_true: str | None = None, subject: str | None = None
    ) -> Self:
        """From a prompt that holds the subject or `{}` in its place. Other braces are plain text."""
        prompt, target_new = prompt.rstrip(" "), target_new.strip()
        target_true, subject = ((text or "").strip() or None for text in (target_true, subject))
        if not prompt.strip():
            raise EditSuiteError("the prompt is empty")
        if not target_new:
            raise EditSuiteError("the new target is empty")
        before, slot, after = prompt.partition(SLOT)
        if not slot:
            return cls(prompt, target_new, target_true, subject, _end_of(subject, prompt))
        if subject is None:
            raise EditSuiteError(f"the prompt has a {SLOT} but there is no subject")
        if SLOT in after:
            raise EditSuiteError(f"the prompt has more than one {SLOT}")
        return cls(before + subject + after, target_new, target_true, subject, len(before + subject))

    @property
    def template(self) -> str:
        """The prompt with `{}` in the subject's place, from which `parse` finds the same place."""
        if self.subject is None or self.subject_end is None:
            return self.prompt
        return self.prompt[: self.subject_end - len(self.subject)] + SLOT + self.prompt[self.subject_end :]

    @property
    def why_no_subject(self) -> str | None:
        """Why the subject cannot be located, if so."""
        if self.subject is None:
            return "there is no subject"
        if self.subject_end is None:
            return f"the subject {self.subject!r} is not in the prompt {self.prompt!r}"
        return None

    def implied_answer(self, group: str) -> str | None:
        """The answer of the group's probes, where the request decides it."""
        return {"paraphrase": self.target_new, "neighborhood": self.target_true}.get(group)


def whole_words(words: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text)


def _end_of(subject: str | None, prompt: str) -> int | None:
    if subject is None:
        return None
    # Whole words first ("Ann", not "Annecy"); Chinese and Japanese have no word boundaries to find.
    match = whole_words(subject, prompt) or re.search(re.escape(subject), prompt)
    return match.end() if match else None


@dataclass(frozen=True)
class Probe:
    """A prompt and the answer that a well-edited model gives to it."""

    prompt: str
    answer: str = ""
    """Empty for a prompt that is only continued."""
    aliases: tuple[str, ...] = ()
    kind: str = ""
    """A subdivision of its group, such as KnowEdit's "Reasoning"."""


@dataclass(frozen=True)
class Case:
    """One row of the results: requests that are applied together, with their probes and labels."""

    case_id: int | str
    requests: tuple[Request, ...]
    probes: Mapping[str, tuple[Probe, ...]] = field(default_factory=dict)
    """By group: "paraphrase", "neighborhood", ..."""
    labels: Mapping[str, str | int | float | None] = field(default_factory=dict)
    origin: str = field(default="", compare=False)
    """Where the record stands, for messages: "edits.json, line 12"."""

    @property
    def place(self) -> str:
        return self.origin or f"case {self.case_id}"
