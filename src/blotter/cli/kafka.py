"""Commands that feed Kafka, and that run one."""

import logging
import signal
import time
from typing import Annotated, Any

from typer import Argument, Option

from blotter.cli.options import ENGINE, Group, flag, for_library, takes, text
from blotter.cli.terminal import stop_on_signals

log = logging.getLogger("blotter")


def _number(kind: type, help: str) -> tuple[Any, None]:
    optional: Any = kind | None
    return Annotated[optional, Option(metavar="N", help=help)], None


SENDING: Group = {
    "rate": _number(float, "Messages a second. By default, as fast as the broker takes them."),
    "follow": flag("--follow", "Go on sending what is added to the file, pipe or socrata:// dataset."),
    "partitions": _number(int, "For a new topic. An existing one must have as many."),
    "key": text("--key", "FIELD,…", "Key messages by these fields, so a record's versions keep their order."),
    "as_": text("--as", "json", "Send each record as a JSON object, named by the header."),
    "synthetic": text("--synthetic", "ticks|calls|offenses", "Send made-up records in place of a file."),
    "count": _number(int, "How many to make. [default: 100000; ticks and calls go on with --rate]"),
    "threads": _number(int, "Threads that make and send them. [default: 1]"),
    "seed": _number(int, "The same seed makes the same records. [default: 0]"),
    "kafka_config": ENGINE["kafka_config"],
}


@takes(SENDING)
def produce(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="[FILE]... TOPIC", help="Files, - or socrata://domain/id; then kafka://host:port/topic."
        ),
    ],
    **options: Any,
) -> None:
    """Send a file to a topic, one message for each record.

    Example: blotter produce calls.json kafka://localhost:9092/sf.crimes --partitions 2
    """
    from blotter.tools.produce.produce import produce

    *inputs, topic = arguments
    # Reading a pipe to its end cannot look at an event, so there Ctrl-C keeps its usual meaning.
    stop = None if "-" in inputs and not options["follow"] else stop_on_signals()
    started = time.monotonic()
    sent = produce(inputs, topic, stop=stop, **for_library(options))
    noun = "message" if sent == 1 else "messages"
    log.info("Sent %s %s to %s in %.1f s.", f"{sent:,}", noun, topic, time.monotonic() - started)


def broker(
    port: Annotated[int, Option(metavar="N", help="On 127.0.0.1.")] = 9092,
    data: Annotated[
        str | None, Option(metavar="DIR", help="Keep topics here. By default they go when the broker stops.")
    ] = None,
) -> None:
    """Run Apache Kafka on this machine, until Ctrl-C.

    Example: blotter broker --data kafka-data
    """
    from blotter.tools.broker import Broker

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background jobs inherit it ignored
    with Broker(port, data) as server:
        stop = stop_on_signals()
        print(f"Kafka is ready at kafka://{server.address}", flush=True)
        log.info("Topics are kept in %s. Ctrl-C stops it.", data or "a temporary folder")
        while not stop.wait(0.2):
            server.check()
    log.info("Kafka has stopped.")
