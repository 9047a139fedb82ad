"""YAML and XML as plain lists, maps, numbers and text."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planewise.core.errors import PlanewiseError
from planewise.core.files import read_text, reading

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_MARKUP_BYTES = 2**16  # since both parse slowly
_DEEPEST = 20


def read_markup(path: Path) -> Any:
    from xml.etree import ElementTree

    import yaml

    text = read_text(path, "YAML or XML camera file", MAX_MARKUP_BYTES)
    faults = (yaml.YAMLError, ElementTree.ParseError, RecursionError)
    with reading(path, "YAML or XML camera file", *faults):
        if "<!DOCTYPE" in text:
            raise PlanewiseError(f"{path}: declares entities, which are not read; remove them")
        if path.suffix.lower() == ".xml":
            return _numeric(_from_xml(ElementTree.fromstring(text)))
        # The base loader builds only text, lists and maps, and passes over OpenCV's tags.
        text = re.sub(r"\A\s*%YAML.*", "", "\n".join(text.splitlines()))
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST or isinstance(event, yaml.AliasEvent):
                raise PlanewiseError(
                    f"{path}: nests too deeply or uses aliases; write each value out plainly"
                )
        return _numeric(next(filter(None, yaml.load_all(text, yaml.BaseLoader)), None))


def _from_xml(element: "Element") -> Any:
    words = (element.text or "").split()
    if len(element):
        return {part.tag: _from_xml(part) for part in element}
    return words[0] if len(words) == 1 else words


def _numeric(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _numeric(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_numeric(part) for part in value]
    is_number = isinstance(value, str) and re.fullmatch(
        r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", value
    )
    return float(value) if is_number else value
