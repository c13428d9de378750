"""The properties of --kafka-config, which are librdkafka's, for the Java client in Spark's Kafka source."""

import re
from collections.abc import Mapping
from pathlib import Path

from blotter.errors import UsageError

SAME_NAME = {
    *("client.rack", "group.id", "fetch.max.bytes", "fetch.min.bytes", "max.partition.fetch.bytes"),
    *("ssl.key.password", "ssl.keystore.location", "ssl.keystore.password"),
}
LOGIN_MODULES = {
    "PLAIN": "org.apache.kafka.common.security.plain.PlainLoginModule",
    "SCRAM-SHA-256": "org.apache.kafka.common.security.scram.ScramLoginModule",
    "SCRAM-SHA-512": "org.apache.kafka.common.security.scram.ScramLoginModule",
}
# Sent as text, so that executors need no copy of the files.
PEMS = {
    "ssl.ca": ("ssl.truststore.certificates", "ssl.truststore.type", "CERTIFICATE"),
    "ssl.certificate": ("ssl.keystore.certificate.chain", "ssl.keystore.type", "CERTIFICATE"),
    "ssl.key": ("ssl.keystore.key", "ssl.keystore.type", "(?:ENCRYPTED )?PRIVATE KEY"),
}


def java_properties(properties: Mapping[str, str]) -> dict[str, str]:
    """Translates the properties. Those that only tune librdkafka are left out; one about security is refused."""
    left = dict(properties)
    java = {name: left.pop(name) for name in SAME_NAME & left.keys()}
    if "ssl.keystore.location" in java:
        java["ssl.keystore.type"] = "PKCS12"
    if protocol := left.pop("security.protocol", None):
        java["security.protocol"] = protocol.upper()
    if left.pop("ssl.endpoint.identification.algorithm", None) == "none":
        java["ssl.endpoint.identification.algorithm"] = ""
    for name, (content, kind, label) in PEMS.items():
        if text := left.pop(f"{name}.pem", None) or _read(name, left.pop(f"{name}.location", None)):
            blocks = re.findall(rf"-----BEGIN {label}-----.+?-----END {label}-----", text, re.DOTALL)
            if not blocks:
                raise UsageError(f"For Spark, {name} must be PEM, with any key in PKCS #8 form.")
            java |= {content: "\n".join(blocks), kind: "PEM"}
    mechanism = left.pop("sasl.mechanism", left.pop("sasl.mechanisms", "GSSAPI")).upper()
    login = {name: left.pop(f"sasl.{name}", "") for name in ("username", "password")}
    if java.get("security.protocol", "").startswith("SASL"):
        if mechanism not in LOGIN_MODULES:
            raise UsageError(f"On Spark, sasl.mechanism must be one of {', '.join(LOGIN_MODULES)}.")
        quoted = (name + '="' + re.sub(r'(["\\])', r"\\\1", value) + '"' for name, value in login.items())
        java["sasl.mechanism"] = mechanism
        java["sasl.jaas.config"] = f"{LOGIN_MODULES[mechanism]} required {' '.join(quoted)};"
    for name in (name for name in left if re.search(r"\b(ssl|sasl)\.", name)):
        raise UsageError(f"Spark's Kafka client has no counterpart of {name}; remove it from --kafka-config.")
    return java


def _read(name: str, location: str | None) -> str | None:
    if location is None:
        return None
    try:
        files = sorted(Path(location).iterdir()) if Path(location).is_dir() else [Path(location)]
        return "\n".join(file.read_text(errors="replace") for file in files if not file.is_dir()) or " "
    except OSError as error:
        raise UsageError(f"Cannot read {name}.location: {error.strerror}.") from None
