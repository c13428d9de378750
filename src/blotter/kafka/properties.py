"""The client properties of --kafka-config. No value from the file is ever shown."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from blotter.errors import UsageError

# Providers' sample files carry these, and they mean nothing to Blotter.
IGNORED = re.compile(
    r"(key|value)\.(de)?serializer|schema\.registry\..*|basic\.auth\..*"
    r"|bootstrap\.servers|metadata\.broker\.list"
)
SECRET = re.compile(r"password|secret|passphrase|jaas|\.pem$|oauthbearer\.config")
JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s;]+))""")
PEM_ADVICE = "Export it as PEM and set ssl.ca.location, or ssl.certificate.location and ssl.key.location."


def read_properties(path: Path | str | None) -> dict[str, str]:
    """librdkafka's properties from a file of `name=value` lines, with the usual Java spellings translated."""
    if path is None:
        return {}
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read the Kafka properties in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; --kafka-config takes name=value lines.") from None
    return _from_java({name: value for name, value in _entries(text, path) if not IGNORED.fullmatch(name)})


def without_secrets(message: str, properties: Mapping[str, str]) -> str:
    """Masks the passwords and keys that a message from librdkafka may quote."""
    secrets = (value for name, value in properties.items() if value and SECRET.search(name))
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return re.sub(r'(Invalid value|Unsupported value) ".*?"(?= for)', r"\1", message)


def _entries(text: str, path: Path | str) -> Iterator[tuple[str, str]]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    for number, line in lines:
        if not line or line[0] in "#!":
            continue
        while line.endswith("\\"):
            line = line[:-1] + next(lines, (0, ""))[1]
        entry = re.fullmatch(
            r"([a-z][a-z0-9_]*(?:\.[a-z0-9_]+)+|acks|retries|debug|partitioner)\s*[=:]\s*(.*)", line
        )
        if not entry:
            raise UsageError(f"Line {number} of {path} is not a Kafka property; write it as name=value.")
        yield entry[1], entry[2]


def _from_java(properties: dict[str, str]) -> dict[str, str]:
    """Translates a Java client's login and TLS properties into librdkafka's."""
    if jaas := properties.pop("sasl.jaas.config", None):
        properties |= _login(jaas)
    if properties.get("ssl.endpoint.identification.algorithm") == "":
        properties["ssl.endpoint.identification.algorithm"] = "none"

    trust_type = properties.pop("ssl.truststore.type", "JKS").upper()
    if authorities := properties.pop("ssl.truststore.location", None):
        if trust_type != "PEM":
            raise UsageError(f"ssl.truststore.location names a store that only Java reads. {PEM_ADVICE}")
        properties["ssl.ca.location"] = authorities

    key_type = properties.pop("ssl.keystore.type", "PKCS12").upper()
    if key_type == "JKS" or properties.get("ssl.keystore.location", "").endswith(".jks"):
        raise UsageError(f"ssl.keystore.location names a store that only Java reads. {PEM_ADVICE}")
    if key_type == "PEM" and (identity := properties.pop("ssl.keystore.location", None)):
        properties |= {"ssl.certificate.location": identity, "ssl.key.location": identity}
    return properties


def _login(jaas: str) -> dict[str, str]:
    options = {
        name: re.sub(r"\\(.)", r"\1", double) or single or bare
        for name, double, single, bare in JAAS_OPTION.findall(jaas)
    }
    if not re.search(r"(Plain|Scram)LoginModule", jaas) or not {"username", "password"} <= options.keys():
        raise UsageError(
            "sasl.jaas.config is understood only for PLAIN and SCRAM, with a username and a password. "
            "For other mechanisms use librdkafka's sasl.* properties."
        )
    return {"sasl.username": options["username"], "sasl.password": options["password"]}
