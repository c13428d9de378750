"""Looking calls up in functions.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from blotter.engines.spark.translation.values import Refused, Value

_TABLE = tomllib.loads(Path(__file__).with_name("functions.toml").read_text())

DELEGATED: list[str] = _TABLE.pop("delegated")
SIGNATURES: list[str] = [signature for section in _TABLE.values() for signature in section]


@dataclass(frozen=True)
class Rule:
    signature: str
    template: str

    def fill(self, arguments: Sequence[Value], **clauses: str) -> str:
        spelled = [each.sql for each in arguments]
        return self.template.format(*spelled, all=", ".join(spelled), **clauses)


def find_rule(section: str, name: str, arguments: Sequence[Value]) -> Rule | None:
    for signature, template in _TABLE[section].items():
        function, _, listed = signature[:-1].partition("(")
        kinds = listed.split(", ") if listed else []
        if kinds[-1:] == ["..."]:
            kinds[-1:] = kinds[-2:-1] * (len(arguments) - len(kinds) + 1)
        if function == name and len(kinds) == len(arguments) and all(map(Value.is_a, arguments, kinds)):
            return Rule(signature, template)
    return None


def is_known(name: str) -> bool:
    return name in DELEGATED or any(signature.startswith(f"{name}(") for signature in SIGNATURES)


def refusal(name: str, arguments: Sequence[Value]) -> Refused:
    """Gives the types where only they are in the way."""
    return Refused(f"{name}({', '.join(each.type for each in arguments) if is_known(name) else ''})")
