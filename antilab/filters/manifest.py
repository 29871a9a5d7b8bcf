"""The schema of filter.yaml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from antilab.settings.base import AnyCase, Duration, Section, as_list, key

Ability = Annotated[Literal["learn", "unlearn", "outbound", "peers"], AnyCase]
Label = Annotated[str, AnyCase]


def _not_blank(command: str) -> str:
    if not command.strip():
        raise ValueError("a command cannot be empty")
    return command.strip()


Command = Annotated[str, AfterValidator(_not_blank)]


class Feedback(Section):
    command: Command | None = key(None, "A process that listens, if the filter itself does not.")
    port: int | None = key(None, "A fixed port, in place of ANTILAB_FEEDBACK_PORT.", ge=1, le=65535)
    ack: bool = key(False, "The listener answers each datagram once it has acted on it.")
    not_spam: bool = key(False, "The listener also wants rescues.")


class Manifest(Section):
    name: str = Field(description="What results call the filter.")
    description: str = key("", "One line for `antilab filter list`.")
    interface: Annotated[Literal["pipe", "stream", "python"], AnyCase] = Field(description="How it is called.")
    command: Command | None = key(None, "The filter's program.")
    entry: str | None = key(None, "python: FILE:CLASS.")
    spam_header: str | None = key(None, "pipe: the header, and the start of its value, that marks spam.")
    exit_codes: dict[int, Label] = key({}, "pipe: the label that each exit code means.")
    score: str | None = key(None, "A regular expression whose first group, in the output, is the score.")
    learn: dict[Label, Command] = key({}, "pipe: for each label, a command that learns its standard input.")
    unlearn: dict[Label, Command] = key({}, "pipe: likewise, to undo that.")
    abilities: Annotated[tuple[Ability, ...], BeforeValidator(as_list)] = key((), "What else it can do.")
    reset: Command | None = key(None, "Runs to its end before an instance's first message.")
    start: Command | None = key(None, "A process that lives as long as the instance.")
    feedback: Feedback | None = key(None, "Present if the filter listens for feedback itself.", validate_default=False)
    params: dict[str, Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]] = key(
        {}, "Its own settings, with their defaults."
    )
    timeout: Duration = key("30s", "The longest that one call may take.", gt=0)
    exclusive: bool = key(False, "It has fixed ports or machine-wide state: one instance at a time.")
    root: bool = key(False, "filter_install.sh needs root.")

    @field_validator("feedback", mode="before")
    @classmethod
    def _bare_feedback(cls, value: object) -> object:
        """All its keys are optional, so the bare key says as much as `{}`."""
        return {} if value is None else value

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not name.strip() or not name.isprintable() or len(name) > 60:
            raise ValueError("a name is 1 to 60 printable characters")
        return name.strip()

    @field_validator("params")
    @classmethod
    def _check_params(cls, params: dict[str, str]) -> dict[str, str]:
        for name in params:
            if not re.fullmatch(r"\w+", name, re.ASCII):
                raise ValueError(f"{name!r} must be letters, digits and _, as it names a variable")
        return params

    @field_validator("score")
    @classmethod
    def _check_score(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern.encode()).groups:
                raise ValueError("it needs a (group) around the number")
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _check_interface(self) -> Self:
        if self.interface == "python":
            if ":" not in (self.entry or ""):
                raise ValueError("interface python needs an entry, such as `entry: filter.py:Filter`")
        elif not self.command:
            raise ValueError(f"interface {self.interface} needs a command")
        if self.interface == "pipe":
            if bool(self.spam_header) == bool(self.exit_codes):
                raise ValueError("interface pipe needs either spam_header or exit_codes")
        elif self.learn or self.unlearn:
            raise ValueError(f"learn and unlearn commands are for interface pipe, not {self.interface}")
        return self

    @property
    def runs_alone(self) -> bool:
        return self.exclusive or bool(self.feedback and self.feedback.port)
