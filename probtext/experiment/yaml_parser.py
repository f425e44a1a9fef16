"""Strict YAML: values stay text until they are validated, and a repeated key is an error."""

from collections.abc import Hashable
from typing import Any, ClassVar

import yaml

from probtext.errors import ProbtextError

MAX_DEPTH = 20
MAX_VALUES = 100_000  # once aliases are expanded


class _Loader(yaml.SafeLoader):
    # PyYAML would read the topic `no` as false, 010 as 8 and 1e-3 as text.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[Hashable, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, values_before = self.peek_event(), self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _create_error(f"nested more than {MAX_DEPTH} deep", event)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self._values += self._sizes.get(node, MAX_VALUES + 1)  # an alias inside its own anchor has no end
        else:
            self._values += 1
            self._sizes[node] = self._values - values_before
        if self._values > MAX_VALUES:
            raise _create_error(f"more than {MAX_VALUES:,} values once aliases are expanded", event)
        if getattr(event, "tag", None):
            raise _create_error(
                "a config takes no YAML tags; put a value that starts with ! in quotes", event
            )
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _create_error("a key must be a word", key)
            if key.value in seen:
                raise _create_error(f"the key {key.value} is repeated; keep one", key)
            seen.add(key.value)
        return node


def _create_error(problem: str, location: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=location.start_mark)


def parse_yaml(text: str, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise ProbtextError(f"{where}{line}: {error.problem}.{hint}") from None
    except (
        yaml.YAMLError,
        ValueError,
        OverflowError,
    ) as error:  # the last two from an escape such as \UFFFFFFFF
        raise ProbtextError(f"{where} is not YAML: {str(error).splitlines()[0]}.") from None
