"""YAML as people write it, checked against a schema, with errors that name the line.

Every scalar stays text until the schema gives it a type, because YAML's own guesses are wrong
for these files: it reads `1e-3` as text, `12:30` as 750 and `no` as false. Keys ignore case.
"""

import difflib
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from antilab.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
Keys = tuple[str, ...]

_MOST_BYTES = 1_000_000
_MOST_VALUES = 50_000  # aliases let a small file stand for a huge one
_DEEPEST = 20
_NO_BREAK_SPACE = re.compile(rb" *(\w+:?)?\xc2\xa0")  # as text pasted from a web page has
_DECIMAL_COMMA = re.compile(r"\d+,\d+")


@dataclass
class Document:
    """Nested keys and values, and where each was written."""

    title: str
    data: dict[str, Any] = field(default_factory=dict)
    origins: dict[Keys, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, title: str | None = None) -> "Document":
        document = cls(title or str(path))
        try:
            with path.open("rb") as file:
                text = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {document.title}: {error.strerror}.") from None
        if len(text) > _MOST_BYTES:
            raise InputError(f"{document.title} is over the limit of 1 MB. Is it the right file?")
        data = document._parse(text, (), document.title + ", line {line}")
        if not isinstance(data, dict | None):
            raise InputError(f"{document.title} must hold lines of `key: value`, with a space after the colon.")
        document.data = data or {}
        return document

    def assign(self, assignment: str) -> None:
        """Apply `--set KEY=VALUE`."""
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as --set users.report_probability=0.2.")
        origin = f"--set {assignment}"
        keys = tuple(name.strip().lower().split("."))
        literal = origin.replace("{", "{{").replace("}", "}}")
        self.put(name, self._parse(text.encode(errors="surrogateescape"), keys, literal), origin)

    def put(self, name: str, value: Any, origin: str) -> None:
        """Set a dotted key. A mapping is merged into what is there."""
        keys = tuple(name.strip().lower().split("."))
        data = self.data
        for depth, part in enumerate(keys[:-1], 1):
            if not isinstance(data.get(part), dict):
                data[part] = {}
                self.origins[keys[:depth]] = origin
            data = data[part]
        if isinstance(value, Mapping) and value:
            for inner, inner_value in value.items():
                self.put(f"{name}.{inner}", inner_value, origin)
        else:
            data[keys[-1]] = value
            self.origins[keys] = origin

    def check(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(_without_empty_sections(self.data, model))
        except ValidationError as failure:
            problems = dict.fromkeys(self._explain(error, model) for error in failure.errors())
            raise InputError("\n".join(itertools.islice(problems, 10))) from None

    def _parse(self, text: bytes, keys: Keys, where: str) -> Any:
        for number, written in enumerate(text.splitlines(), 1):
            if _NO_BREAK_SPACE.match(written):
                raise InputError(f"{where.format(line=number)}: a no-break space; type a plain one.")
        try:
            depth = 0
            for event in yaml.parse(text, Loader=yaml.CBaseLoader):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                if depth > _DEEPEST:
                    raise InputError(f"{where.format(line=1)}: the values are nested too deeply.")
            node = yaml.compose(text, Loader=yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            tab = b"\t" in b"".join(text.splitlines()[line : line + 1])
            cause = "a tab; indent with spaces" if tab else f"not valid YAML: {error.problem}"
            raise InputError(f"{where.format(line=line + 1)}: {cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count(b"\n", 0, error.position) + 1
            raise InputError(f"{where.format(line=line)}: {error.reason}. Save it as UTF-8 text.") from None
        return None if node is None else self._convert(node, keys, where, itertools.count())

    def _convert(self, node: yaml.Node, keys: Keys, where: str, count: Iterator[int]) -> Any:
        if next(count) > _MOST_VALUES or len(keys) > _DEEPEST:
            raise InputError(f"{where.format(line=node.start_mark.line + 1)}: too many values.")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value.lower() in ("", "~", "null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*keys, str(n)), where, count) for n, item in enumerate(node.value)]
        data: dict[str, Any] = {}
        for name_node, value in node.value:
            name = str(name_node.value).strip().lower()
            inner = (*keys, name)
            origin = where.format(line=name_node.start_mark.line + 1)
            if name in data:
                raise InputError(f"{origin}: {'.'.join(inner)} is given twice (first at {self.origins[inner]}).")
            if (
                isinstance(node, yaml.MappingNode) and node.flow_style and name.isdigit() and value.value == ""
            ):  # {a: 0,5} reads as {a: 0, 5: null}
                raise InputError(f"{origin}: a decimal comma before {name}? Write a point, as in 0.4.")
            self.origins[inner] = origin
            data[name] = self._convert(value, inner, where, count)
        return data

    def _explain(self, error: Mapping[str, Any], model: type[BaseModel]) -> str:
        keys = tuple(map(str, error["loc"]))
        written = next((keys[:n] for n in range(len(keys), 0, -1) if keys[:n] in self.origins), ())
        origin, name, value = self.origins.get(written, self.title), ".".join(keys), error["input"]
        if error["type"] == "extra_forbidden":
            return f"{origin}: unknown key {name}. {_suggest(keys, model)}"
        if error["type"] == "missing":
            return f"{origin}: {name} is missing."
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if error["type"] in ("model_type", "dict_type"):
            problem = "it should hold keys and values"
        elif error["type"] == "tuple_type":
            problem = "it should be a value, or a list such as [a, b]"
        elif isinstance(value, str) and _DECIMAL_COMMA.match(value):
            problem = "write numbers with a decimal point and no comma"
        elif error["type"] == "less_than_equal" and error["ctx"]["le"] <= 1:
            problem += " (a fraction: write 40% as 0.4)"
        if not keys:
            return f"{origin}: {problem}."
        if isinstance(value, dict | list):
            return f"{origin}: {name}: {problem}."
        return f"{origin}: {name} is {'empty' if value is None else repr(value)}, but {problem}."


def section_of(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """The schema of a key that holds further keys."""
    annotation = model.model_fields[name].annotation if name in model.model_fields else None
    inner = (kind for kind in (annotation, *get_args(annotation)) if isinstance(kind, type))
    return next((kind for kind in inner if issubclass(kind, BaseModel)), None)


def _without_empty_sections(data: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """`users:` with every line under it commented out is an empty section, not a missing value."""

    def is_section(name: str) -> bool:
        return name in model.model_fields and (model.model_fields[name].default == {})

    return {name: value for name, value in data.items() if value is not None or not is_section(name)}


def _names(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name in model.model_fields:
        yield prefix + name
        if section := section_of(model, name):
            yield from _names(section, f"{prefix}{name}.")


def _suggest(keys: Keys, model: type[BaseModel]) -> str:
    names = list(_names(model))
    if ".".join(keys) in names:
        return "In a file, write each part of a dotted key on its own line, indented under the last."
    misplaced = [name for name in names if name.rpartition(".")[2] == keys[-1]]
    nearest = misplaced or difflib.get_close_matches(".".join(keys), names, 1, cutoff=0)
    return f"The nearest is {nearest[0]}."
