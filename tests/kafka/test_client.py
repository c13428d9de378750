import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import free_port

from blotter.errors import DataError, UsageError
from blotter.kafka import admin
from blotter.kafka.admin import describe, ensure_topic
from blotter.kafka.client import Topic, read_properties

SECRET = "s3cret-Pa55"


@pytest.fixture(scope="module")
def properties(tmp_path_factory):
    def read(text):
        path = tmp_path_factory.getbasetemp() / "client.properties"
        path.write_text(text, encoding="utf-8")
        return read_properties(path)

    return read


@pytest.mark.parametrize(
    "url", ["kafka://localhost:9092/sf.crimes", "kafka://a:1,b:2/t", "kafka://[::1]:9092/t"]
)
def test_an_address_survives_parsing(url):
    assert Topic.parse(url).url == url


@pytest.mark.parametrize(
    "url", ["kafka://host:9092", "kafka:///t", "kafka://h/a b", "kafka://h/..", f"kafka://me:{SECRET}@h/t"]
)
def test_a_wrong_address_is_refused_without_its_password(url):
    with pytest.raises(UsageError) as error:
        Topic.parse(url)
    assert SECRET not in str(error.value)


def test_a_topic_is_created_once_and_keeps_its_partitions(topic):
    topic = Topic.parse(topic)
    created = ensure_topic(topic, {}, 3)
    assert created.partitions == 3
    assert ensure_topic(topic, {}, None) == describe(topic, {}) == created
    with pytest.raises(DataError, match=r"3 partition.*not 2"):
        ensure_topic(topic, {}, 2)


def test_a_misspelled_topic_gets_a_suggestion(topic):
    ensure_topic(Topic.parse(topic), {}, 1)
    with pytest.raises(DataError, match=rf"no topic.*Did you mean {Topic.parse(topic).name}"):
        describe(Topic.parse(topic + "s"), {})


def test_a_broker_that_is_down_is_named_and_the_client_stays_quiet(monkeypatch, capfd):
    monkeypatch.setattr(admin, "CONNECT_SECONDS", 0.3)
    address, started = f"127.0.0.1:{free_port()}", time.monotonic()
    with pytest.raises(DataError, match=rf"Cannot reach the Kafka broker at {address}.*blotter broker"):
        describe(Topic(address, "calls"), {})
    assert time.monotonic() - started < 5
    assert capfd.readouterr().err == ""


def test_one_dead_server_among_several_is_no_failure(topic):
    live = Topic.parse(topic)
    assert ensure_topic(Topic(f"127.0.0.1:{free_port()},{live.servers}", live.name), {}, 2).partitions == 2


def test_a_java_client_file_is_translated(properties):
    assert properties(
        f"""
        # as a provider hands it out
        bootstrap.servers=127.0.0.1:9092
        security.protocol = SASL_SSL
        sasl.mechanism: PLAIN
        sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\
            username='analyst' password='{SECRET}';
        ssl.truststore.type=PEM
        ssl.truststore.location=ca.pem
        value.serializer=org.apache.kafka.common.serialization.StringSerializer
        """
    ) == {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "analyst",
        "sasl.password": SECRET,
        "ssl.ca.location": "ca.pem",
    }


@given(st.text(st.characters(min_codepoint=32, max_codepoint=0x17F), min_size=1))
def test_any_password_survives_a_jaas_line(properties, password):
    quoted = password.replace("\\", "\\\\").replace('"', '\\"')
    line = f'sasl.jaas.config=ScramLoginModule required username="u" password="{quoted}";'
    assert properties(line)["sasl.password"] == password


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"sasl.username=me\n{SECRET}", "Line 2"),
        (f"sasl.password=\n{SECRET}==", "Line 2"),
        (f'sasl.jaas.config=Krb5LoginModule required keyTab="{SECRET}";', "sasl.jaas.config"),
        (f"ssl.truststore.location=a.jks\nssl.truststore.password={SECRET}", "ssl.truststore.location.*PEM"),
        (f"sasl.pasword={SECRET}", "sasl.pasword"),
        (f"security.protocol={SECRET}", "security.protocol"),
        (f"sasl.password={SECRET}\nssl.key.pem={SECRET}\nsecurity.protocol=SSL", "ssl.key.pem"),
    ],
)
def test_a_wrong_property_is_named_and_its_value_is_not(properties, topic, text, message):
    with pytest.raises(UsageError, match=message) as error:
        describe(Topic.parse(topic), properties(text))
    assert SECRET not in str(error.value)
