"""The result of every command. docs/ledger.md describes its fields."""

import json
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypedDict, cast


class Artifact(TypedDict, total=False):
    id: int
    parent: int | None
    path: str
    kind: str
    size: int
    sha256: str | None
    link: str


class Fact(TypedDict):
    id: str
    subject: int | None
    name: str
    value: Any
    representation: str
    evidence_class: str
    confidence: str
    validation_state: str
    sources: list[dict[str, Any]]
    notes: list[str]


class Check(TypedDict):
    name: str
    subject: int | None
    required: bool
    status: Literal["pass", "limited", "fail", "unknown"]
    summary: str
    facts: list[str]


class Finding(TypedDict, total=False):
    code: str
    severity: Literal["info", "warning", "error"]
    subject: int | None
    message: str
    fix: str | None
    check: str


class _Answer(Protocol):
    def status(self) -> int: ...
    def json(self) -> str: ...
    def text(self) -> str: ...


class _Unpickled(NamedTuple):
    """Stands in for a native answer, which cannot leave its process."""

    exit_status: int
    as_json: str
    as_text: str

    def status(self) -> int:
        return self.exit_status

    def json(self) -> str:
        return self.as_json

    def text(self) -> str:
        return self.as_text


class Ledger:
    """A command's result. It is true if the command's exit status is 0, and prints as the command's text."""

    def __init__(self, answer: _Answer) -> None:
        self._answer = answer

    @property
    def status(self) -> int:
        """0 if all is well, 1 if a check failed or a difference was found, 3 if the result is incomplete."""
        return self._answer.status()

    @cached_property
    def data(self) -> dict[str, Any]:
        """The whole ledger, as `--json` gives it."""
        return cast(dict[str, Any], json.loads(self.to_json()))

    @property
    def artifacts(self) -> list[Artifact]:
        return cast(list[Artifact], self.data["artifacts"])

    @property
    def facts(self) -> list[Fact]:
        return cast(list[Fact], self.data["facts"])

    @property
    def checks(self) -> list[Check]:
        return cast(list[Check], self.data["checks"])

    @property
    def findings(self) -> list[Finding]:
        return cast(list[Finding], self.data["findings"])

    def values(self, name: str) -> list[Any]:
        """The values of all facts called `name`. That of an unknown fact is None."""
        return [fact["value"] for fact in self.facts if fact["name"] == name]

    def value(self, name: str) -> Any:
        """The value of the first fact called `name`. Raises KeyError if there is none."""
        for value in self.values(name):
            return value
        raise KeyError(name)

    def to_json(self) -> str:
        """The text to save for `verify` and `diff`."""
        return self._answer.json()

    def __reduce__(self) -> tuple[type["Ledger"], tuple[_Answer]]:
        return Ledger, (_Unpickled(self.status, self.to_json(), str(self)),)

    def __bool__(self) -> bool:
        return self.status == 0

    def __str__(self) -> str:
        return self._answer.text().rstrip()

    def __repr__(self) -> str:
        headline = str(self).partition("\n")[0]
        return f"<Ledger: {headline}>"
