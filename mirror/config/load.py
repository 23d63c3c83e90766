"""Reads the YAML file, lets each plug-in check its own keys, and words the errors."""

import difflib
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from mirror.config.model import Config, DirectoryConfig, SourceConfig
from mirror.errors import UsageError
from mirror.settings import private_files

M = TypeVar("M", bound=BaseModel)
Location = tuple[str | int, ...]

_NAMES_AND_PATHS = {"match", "readers", "exclude", "path", "data_dir", "user", "groups"}
_CONTROL_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\[0abtnvfreNLP_ ]")
_BAD_TAGGED_VALUE = (ValueError, LookupError, AttributeError)  # what PyYAML lets through
# By words of the parser's message.
_ADVICE = {
    "character '\\t'": "Indent with spaces, not tabs",
    "character '`'": "Take out the lines with ```",
    "character '@'": "Put the value in quotes",
    "alias": "Put a value that starts with * in quotes",
    "double-quoted scalar": "Put text with a backslash in single quotes",
    "mapping values are not allowed": "Here and in the line above, check the indentation, and that a plain space "
    "follows each key's colon; put a value that holds a colon and a space in quotes",
}


class _TextLoader(yaml.SafeLoader):
    """An id such as 007 or no must stay as written; the model turns text into numbers and flags where it wants them."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


class _Loader(_TextLoader):
    """YAML lets a repeated key win in silence, which could drop a list of rules."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                if key.value in _NAMES_AND_PATHS:
                    _refuse_control_escapes(value)
        return super().construct_mapping(node, deep)


def _refuse_control_escapes(node: yaml.Node) -> None:
    r"""YAML finds a carriage return in "hr\restricted", and that rule would then protect nothing."""
    for each in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        start, end = each.start_mark, each.end_mark
        written = (start.buffer or "")[start.pointer : end.pointer]
        if getattr(each, "style", None) == '"' and _CONTROL_ESCAPE.search(written):
            raise yaml.MarkedYAMLError(
                "in a double-quoted scalar", None, "a backslash makes a control character", start
            )


def load_config(path: Path) -> Config:
    return parse_config(read_config(path), path)


def read_config(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Run `mirror init`, or name a file with -c.") from None


def parse_config(content: bytes, path: Path) -> Config:
    try:
        raw = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # The full message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        said = f"{error.context} {error.problem}"
        advice = next((advice for words, advice in _ADVICE.items() if words in said), "Fix the YAML there")
        raise UsageError(f"{path}, line {line}: {error.problem}. {advice}.") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path} is not YAML text. Save it as UTF-8.") from None
    except _BAD_TAGGED_VALUE:
        raise UsageError(f"{path} has a value that does not fit its !!tag. Take the tag out.") from None
    if not isinstance(raw, dict):
        raise UsageError(f"{path} holds no settings. It needs keys such as `data_dir` and `sources`.")

    private_files.add(path.absolute())
    config = _validate(Config, raw, path, ())
    for index, source in enumerate(config.sources):
        plugin = _attach(source, "knowledge_mirror.sources", path, ("sources", index))
        if plugin.needs_readers and source.readers is None:
            raise UsageError(f"{path}: source {source.id!r} needs `readers`, such as `readers: [group:staff]`.")
    if config.directory:
        _attach(config.directory, "knowledge_mirror.directories", path, ("directory",))
    return config


def parse_yaml_only(content: bytes) -> object:
    """With none of our own checks, for a config that was refused. Raises `UsageError` if it is not even YAML."""
    try:
        return yaml.load(content, _TextLoader)
    except (yaml.YAMLError, RecursionError, *_BAD_TAGGED_VALUE):
        raise UsageError("The config is not YAML.") from None


def data_dir_of_refused(path: Path) -> Path:
    """That of a config with a mistake elsewhere. Where not even that can be read, the default."""
    context = {"base": path.absolute().parent}
    with suppress(UsageError, ValidationError):
        if isinstance(raw := parse_yaml_only(read_config(path)), dict):
            return Config.model_validate({"data_dir": raw.get("data_dir")}, context=context).data_dir
    return Config.model_validate({}, context=context).data_dir


@cache
def _installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def _attach(section: SourceConfig | DirectoryConfig, group: str, path: Path, at: Location) -> Any:
    installed = _installed(group)
    if (entry := installed.get(section.type.lower())) is None:
        known = ", ".join(sorted(installed))
        raise UsageError(f"{path}: {_dotted(at)} has the unknown type {section.type!r}. Use one of: {known}.")
    plugin = entry.load()
    if clash := plugin.settings.model_fields.keys() & type(section).model_fields.keys():
        raise UsageError(
            f"The plug-in {section.type!r} takes the key {min(clash)!r}, which is the engine's. Report it."
        )
    section.attach(plugin, _validate(plugin.settings, section.model_extra, path, at, type(section).model_fields))
    return plugin


def _validate(model: type[M], raw: object, path: Path, at: Location, other_keys: Iterable[str] = ()) -> M:
    try:
        return model.model_validate(raw, context={"base": path.absolute().parent})
    except ValidationError as failure:
        # A misspelt key also shows as a missing one; the misspelling is the useful half.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        keys = [*_keys_at(model, location[:-1]), *(other_keys if len(location) == 1 else ())]
        nearest = difflib.get_close_matches(str(location[-1]).lower(), keys, n=1, cutoff=0)
        problem = "is not a known key." + (f" Did you mean {nearest[0]!r}?" if nearest else "")
    elif error["type"] == "missing":
        problem = "is missing. Add it."
    elif error["input"] is None:
        problem = "has no value. Give it one, or take the key out."
    elif error["type"] in ("tuple_type", "list_type"):
        problem = "must be a list. Write it as [first, second]."
    elif error["type"] in ("model_type", "dict_type"):
        problem = "must hold keys and values. Write it as {key: value}."
    elif isinstance(least := error.get("ctx", {}).get("ge"), timedelta):
        problem = f"is too short. Make it at least {least.days}d."
    else:
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        problem = f"is wrong: {message[:1].lower()}{message[1:]}."
    raise UsageError(f"{path}: {_dotted((*at, *location)) or 'the config'} {problem}")


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    models = [model]
    for key in location:
        fields = [each.model_fields[key] for each in models if isinstance(key, str) and key in each.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return [field.alias or name for each in models for name, field in each.model_fields.items()]


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _dotted(location: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
