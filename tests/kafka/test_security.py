"""SASL over TLS, against a local broker that demands both."""

import json
import subprocess

import pytest
from support import blotter, free_port

from blotter import DataError, produce
from blotter.kafka import admin
from blotter.tools.broker import Broker

PASSWORD = "made-up-Pa55word"
LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="analyst" password="{}"'


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The broker's address and its self-signed certificate."""
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out ca.pem -subj /CN=test"
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    certificate = (folder / "ca.pem").read_text()
    settings = {
        "listener.security.protocol.map": "CLIENT:SASL_SSL,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f'{LOGIN.format(PASSWORD)} user_analyst="{PASSWORD}";',
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": (folder / "key.pem").read_text(),
        "ssl.keystore.certificate.chain": certificate,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": certificate,
    }
    with Broker(free_port(), settings=settings) as broker:
        yield broker.address, folder / "ca.pem"


def write_config(folder, certificate, password=PASSWORD, protocol="SASL_SSL"):
    lines = [
        f"security.protocol={protocol}",
        "sasl.mechanism=PLAIN",
        f"sasl.jaas.config={LOGIN.format(password)};",
    ]
    path = folder / "client.properties"
    path.write_text("\n".join([*lines, f"ssl.ca.location={certificate}" if certificate else ""]))
    return path


def test_a_job_reads_and_writes_a_secured_broker_and_the_password_goes_nowhere(secured, tmp_path):
    address, certificate = secured
    topic, made = f"kafka://{address}/ticks", tmp_path / "made"
    made.mkdir()
    login = ("--kafka-config", write_config(tmp_path, certificate))
    sent = blotter("produce", "--synthetic", "ticks", "--count", 500, topic, *login)
    ran = blotter(
        *("run", "ticks", topic, "--until-end", *login, "-o", f"{topic}-by-source"),
        *(
            "--store",
            made / "store",
            "--summary",
            made / "summary.json",
            "--progress",
            made / "progress.jsonl",
        ),
    )
    assert json.loads((made / "summary.json").read_text())["used"] == 500
    assert PASSWORD not in sent.stdout + sent.stderr + ran.stdout + ran.stderr
    assert not [path for path in made.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]


def test_a_wrong_password_is_one_message_without_it(secured, tmp_path):
    address, certificate = secured
    config = write_config(tmp_path, certificate, password="wrong-Pa55word")
    done = blotter("run", "ticks", f"kafka://{address}/ticks", "--kafka-config", config, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(
        f"Error: Authentication failed with the Kafka broker at {address}"
    )
    assert "Pa55word" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("protocol", "message"), [("SASL_SSL", "TLS failed.*certificate"), ("PLAINTEXT", "needs TLS or a login")]
)
def test_an_unknown_certificate_or_a_missing_login_is_explained(
    secured, tmp_path, monkeypatch, protocol, message
):
    monkeypatch.setattr(admin, "CONNECT_SECONDS", 1)
    config = write_config(tmp_path, None, protocol=protocol)
    with pytest.raises(DataError, match=message):
        produce(None, f"kafka://{secured[0]}/ticks", synthetic="ticks", count=1, kafka_config=config)


def test_spark_reads_a_secured_broker_and_its_log_has_no_password(secured, tmp_path):
    address, certificate = secured
    topic, config, log = f"kafka://{address}/for-spark", write_config(tmp_path, certificate), tmp_path / "log"
    produce(None, topic, synthetic="ticks", count=500, kafka_config=config)
    spark = ("--engine", "spark", "--conf", "spark.log.level=INFO")
    ran = blotter(
        "run",
        "ticks",
        topic,
        "--until-end",
        "--kafka-config",
        config,
        *spark,
        env={"BLOTTER_SPARK_LOG": str(log)},
    )
    assert ran.stderr.splitlines()[-1] == "500 records read: 500 used."
    assert "sasl.jaas.config = [hidden]" in log.read_text()
    assert PASSWORD not in ran.stdout + ran.stderr + log.read_text()
