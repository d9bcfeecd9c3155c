"""Inspect the syntax tree of a config file without executing it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from mmseg_polyp.errors import ConfigError
from mmseg_polyp.fileio.text_files import read_text

from .lookup import CONFIG_SUFFIXES, PACKAGE_PREFIXES, find_package_config

BASE_KEY = "_base_"


class BaseReference(NamedTuple):
    """A string in ``_base_``, and the character offsets of its literal in the source."""

    name: str
    start: int
    end: int

    def resolve_path(self, directory: Path) -> Path:
        """Return the path of the base, for a config in ``directory``."""
        if self.name.startswith(PACKAGE_PREFIXES):
            return find_package_config(self.name)
        return (directory / self.name).resolve()


@dataclass
class ConfigSource:
    """What the source of one config file declares, excluding its bases.

    Attributes:
        path: The file.
        text: Its source.
        bases: The entries of ``_base_`` that name a file or a config of a supported package.
        assigned_names: The top-level keys that it sets.
        referenced_names: The variables that it reads, including attributes of ``_base_``.
    """

    path: Path
    text: str
    bases: list[BaseReference] = field(default_factory=list)
    assigned_names: set[str] = field(default_factory=set)
    referenced_names: set[str] = field(default_factory=set)

    @classmethod
    def from_file(cls, path: Path) -> ConfigSource:
        """Parse a Python, JSON or YAML config."""
        source = cls(path, read_text(path, ConfigError).replace("\r\n", "\n"))
        if path.suffix == ".py":
            source._parse_python()
        else:
            source._parse_yaml()
        return source

    def read_bases(self) -> list[ConfigSource]:
        """Parse the direct bases. mmengine reports those that do not exist."""
        paths = [base.resolve_path(self.path.parent) for base in self.bases]
        return [ConfigSource.from_file(path) for path in paths if path.is_file()]

    def iter_hierarchy(self) -> Iterator[ConfigSource]:
        """Yield this file, then its direct and indirect bases."""
        yield self
        for base in self.read_bases():
            yield from base.iter_hierarchy()

    def _parse_python(self) -> None:
        module = ast.parse(self.text, filename=str(self.path))
        for node in ast.walk(module):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self.referenced_names.add(node.id)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == BASE_KEY:
                self.referenced_names.add(node.attr)
        for statement in module.body:
            if not isinstance(statement, ast.Assign):
                continue
            names = {target.id for target in statement.targets if isinstance(target, ast.Name)}
            self.assigned_names |= names
            if BASE_KEY not in names:
                continue
            for node in ast.walk(statement.value):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    start = self._get_offset(node.lineno, node.col_offset)
                    end = self._get_offset(node.end_lineno or 0, node.end_col_offset or 0)
                    self._add_base(node.value, start, end)

    def _parse_yaml(self) -> None:
        # JSON is a subset of YAML, except that it allows tabs as whitespace.
        document = yaml.compose(self.text.replace("\t", " "), yaml.SafeLoader)
        if not isinstance(document, yaml.MappingNode):
            return
        for key, value in document.value:
            self.assigned_names.add(str(key.value))
            if key.value == BASE_KEY:
                nodes = value.value if isinstance(value, yaml.SequenceNode) else [value]
                for node in nodes:
                    self._add_base(str(node.value), node.start_mark.index, node.end_mark.index)

    def _add_base(self, name: str, start: int, end: int) -> None:
        is_file_name = name.endswith(CONFIG_SUFFIXES) and "::" not in name
        if is_file_name or name.startswith(PACKAGE_PREFIXES):
            self.bases.append(BaseReference(name, start, end))

    def _get_offset(self, line_number: int, byte_column: int) -> int:
        """Convert an ``ast`` position, whose column counts UTF-8 bytes, to a character offset."""
        *previous_lines, line = self.text.split("\n")[:line_number]
        line_offset = sum(len(previous_line) + 1 for previous_line in previous_lines)
        return line_offset + len(line.encode()[:byte_column].decode())


def is_runner_dump(path: Path) -> bool:
    """Return whether a ``Runner`` wrote ``path``: it has the runner's keys, no base, no comment."""
    try:
        source = ConfigSource.from_file(path)
    except ConfigError, SyntaxError, ValueError, yaml.YAMLError:
        return False
    has_comments = any(line.startswith("#") for line in source.text.splitlines())
    has_runner_keys = {"experiment_name", "launcher", "work_dir"} <= source.assigned_names
    return has_runner_keys and BASE_KEY not in source.assigned_names and not has_comments
