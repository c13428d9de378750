"""Whatever is sent, stopped or killed, the store and every output equal plain DuckDB over the same records.

BLOTTER_TEST_MIRRORS=long runs the full length.
"""

import json
import os
import shutil
import threading
import uuid
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import count

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest
from feeds import latest, producer_for
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import blotter
from blotter.sinks.interface import Sink
from blotter.sinks.parts import PartsSink
from blotter.store.store import Store

EXAMPLES, STEPS = (80, 6) if os.environ.get("BLOTTER_TEST_MIRRORS") == "long" else (8, 4)

FIELDS = {"id": "integer", "kind": "text", "moment": "timestamp", "n": "integer"}
SCHEMA = pa.schema({"id": pa.int64(), "kind": pa.string(), "moment": pa.timestamp("us"), "n": pa.int64()})
START, RETENTION = datetime(2024, 3, 1), timedelta(days=2)
DAY = "date_trunc('day', moment) AS day"
WINDOWED = {
    "daily": f"SELECT {DAY}, kind, count(*) AS records, sum(n) AS total FROM events GROUP BY ALL",
    "odd": f"SELECT {DAY}, count(*) AS records FROM events GROUP BY day HAVING sum(n) % 2 = 1",
    "middle": f"SELECT {DAY}, median(n) AS middle FROM events GROUP BY day, kind",
    "listed": f"SELECT {DAY}, id, unnest([kind, kind][:n]) AS kind FROM events",
    "current": f"SELECT {DAY}, id, n FROM events WHERE n > 0",
}
OTHERS = {
    "top": "SELECT kind, count(*) AS records FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1",
    "different": "SELECT count(DISTINCT n) AS different FROM events HAVING count(*) % 3 > 0",
}

RECORD = st.fixed_dictionaries(
    {
        "id": st.sampled_from([0, 1, 2, 3, 4, 5, None]),
        "kind": st.sampled_from(["a", "b", None]),
        "day": st.integers(0, 5),
        "hour": st.sampled_from([0, 12, 23]),
        "n": st.sampled_from([1, 0, 2, 3, None, "many"]),
        "partition": st.integers(0, 2),
        "in_file": st.booleans(),
    }
)
RECORDS = st.lists(RECORD, min_size=1, max_size=6)
BATCHES = st.sampled_from([100, 1, 2])
RESULT = st.sampled_from(list(WINDOWED))


class Killed(BaseException):
    """Ends a run whose files were copied as they stood, and are put back once it has unwound."""


class Model:
    """Which records count, worked out a record at a time."""

    def __init__(self, is_keyed, has_retention):
        self.is_keyed, self.has_retention = is_keyed, has_retention
        self.waiting, self.accepted, self.horizon = [], [], None
        self.rejected = self.skipped = 0

    def read(self, has_read):
        for record in [each for each in self.waiting if has_read(each)]:
            self.waiting.remove(record)
            if record["n"] == "many":
                self.rejected += 1
            elif self.horizon and record["moment"] < self.horizon:
                self.skipped += 1
            else:
                self.accepted.append(record)
        if self.has_retention and self.accepted and not self.waiting:
            self.horizon = max(each["moment"] for each in self.accepted) - RETENTION

    def current(self):
        in_order = sorted(self.accepted, key=lambda each: each["sent"])
        has_key = [self.is_keyed and each["id"] is not None for each in in_order]
        return list(
            {
                (keyed, each["id" if keyed else "sent"]): each
                for keyed, each in zip(has_key, in_order, strict=True)
            }.values()
        )

    def ledger(self):
        used = len(self.current())
        return used, len(self.accepted) - used, self.rejected, self.skipped

    def answer(self, query, *, shown=False):
        """Outputs that take changes keep every window; the store shows those from the horizon on."""
        with duckdb.connect() as connection:
            connection.register("events", pa.Table.from_pylist(self.current(), SCHEMA))
            rows = connection.sql(query).to_arrow_table().to_pylist()
        return [row for row in rows if not (shown and self.horizon) or row["day"] >= self.horizon]


class Runs(RuleBasedStateMachine):
    def __init__(self, broker, folder):
        super().__init__()
        self.url, self.folder = f"kafka://{broker.address}/{uuid.uuid4().hex}", folder
        self.store, self.file = folder / "run" / "store", folder / "growing.jsonl"
        self.clock, self.copies = count(1), {name: {} for name in WINDOWED}

    @initialize(is_keyed=st.booleans(), has_retention=st.booleans(), partitions=st.integers(1, 3))
    def make_job(self, is_keyed, has_retention, partitions):
        self.model, self.sizes = (
            Model(is_keyed, has_retention),
            dict.fromkeys([*range(partitions), "file"], 0),
        )
        self.producer, self.topic = producer_for(self.url, partitions)
        self.results = WINDOWED | ({} if has_retention else OTHERS)
        self.job = {"source": {"fields": FIELDS, "key": ["id"] if is_keyed else []}, "results": self.results}
        self.job |= {"retention": "2d"} if has_retention else {}
        self.outputs = {name: {"result": name, "to": f"{self.url}-{name}"} for name in self.results}
        self.outputs["folder"] = {"to": self.folder / "run" / "out"}

    @rule(records=RECORDS, max_batch=BATCHES, result=RESULT)
    def drain(self, records, max_batch, result):
        self.send(records)
        self.run(result, max_batch=max_batch, until_end=True)
        self.check_store()
        self.check_outputs(result)

    @rule(records=RECORDS, later=RECORDS, max_batch=BATCHES, result=RESULT, batches=st.integers(1, 4))
    def follow_and_stop(self, records, later, max_batch, result, batches):
        self.send(records)
        stop, reports = threading.Event(), []

        def on_batch(report):
            reports.append(report)
            if len(reports) >= batches:
                stop.set()

        self.run(result, max_batch=max_batch, trigger=0, stop=stop, on_batch=on_batch)
        self.check_store()
        self.check_outputs(result)
        self.drain(later, max_batch, result)

    @rule(
        records=RECORDS,
        later=RECORDS,
        max_batch=BATCHES,
        result=RESULT,
        follows=st.booleans(),
        step=st.integers(8, 60),
    )
    def kill(self, records, later, max_batch, result, follows, step):
        self.send(records)
        stop = threading.Event()

        def on_batch(report):
            if not (report.rows or any(report.lag.values())):
                stop.set()

        with self.killed_at(step):
            self.run(
                result,
                max_batch=max_batch,
                trigger=0,
                until_end=not follows,
                stop=stop,
                on_batch=on_batch if follows else None,
            )
        self.check_store()
        self.drain(later, max_batch, result)

    @rule(records=RECORDS, later=RECORDS, max_batch=BATCHES, result=RESULT)
    def leave_the_outputs_out(self, records, later, max_batch, result):
        if not self.model.has_retention:  # what is forgotten meanwhile can reach no output
            self.send(records)
            blotter.run(self.job, self.inputs(), store=self.store, max_batch=max_batch, until_end=True)
            self.check_store()
        self.drain(later, max_batch, result)

    def send(self, records):
        model = self.model
        for given in records:
            # With both, a key stays in its window. Or else the answer would depend on when that is forgotten.
            is_fixed = model.is_keyed and model.has_retention and given["id"] is not None
            record = {name: given[name] for name in ("id", "kind", "n")}
            record["moment"] = START + timedelta(days=given["id" if is_fixed else "day"], hours=given["hour"])
            in_file = (
                given["in_file"] and record["n"] != "many" and not (model.is_keyed or model.has_retention)
            )
            place, sent = "file" if in_file else given["partition"] % (len(self.sizes) - 1), next(self.clock)
            message = json.dumps(record, default=str)
            if in_file:
                with self.file.open("a") as file:
                    print(message, file=file)
            else:
                self.producer.produce(self.topic, message, partition=place, timestamp=sent)
            model.waiting.append(record | {"sent": sent, "place": place, "offset": self.sizes[place]})
            self.sizes[place] += 1
        assert self.producer.flush(30) == 0

    def inputs(self):
        return [*([self.file] if self.sizes["file"] else []), self.url]

    def run(self, result, **options):
        def on_changes(upserted, deleted):
            copy, columns = self.copies[result], deleted.column_names
            for key in deleted.to_pylist():
                copy.pop(repr(key), None)
            for row in upserted.to_pylist():
                copy[repr({name: row[name] for name in columns})] = row

        # Under a retention, the caller's copy has to be there for every run.
        result = "middle" if self.model.has_retention else result
        job = self.job | {"outputs": self.outputs}
        accounts = {"rejects": f"{self.url}-rejects", "summary": self.folder / "run" / "summary.json"}
        blotter.run(
            job, self.inputs(), store=self.store, result=result, on_changes=on_changes, **accounts, **options
        )

    @contextmanager
    def killed_at(self, step):
        """Kills the run just before, or just after, one of its transactions or deliveries."""
        steps, run, copy = count(1), self.folder / "run", self.folder / "copy"

        def take_step():
            if next(steps) == step:
                shutil.copytree(run, copy)
                raise Killed

        def stepping(method):
            return lambda *arguments: (method(*arguments), take_step())

        @contextmanager
        def transaction(store, **options):
            with real(store, **options):
                yield
                take_step()
            take_step()

        real = Store.transaction
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Store, "transaction", transaction)
                for kind in (Sink, PartsSink):
                    patch.setattr(kind, "commit", stepping(kind.commit))
                yield
        except Killed:
            shutil.rmtree(run)
            copy.rename(run)

    def check_store(self):
        """Looks at a copy, so that the next run finds the store as the last one left it."""
        copy = shutil.copytree(self.store.parent, self.folder / f"look-{next(self.clock)}") / "store"
        with Store(copy) as store:
            bookmark, files = store.progress.position().bookmarks.get(self.topic), store.files()
        read = (bookmark.offsets if bookmark else {}) | {
            "file": self.file.read_bytes()[: files[-1].fingerprint.stem_bytes].count(b"\n") if files else 0
        }
        self.model.read(lambda record: record["offset"] < read.get(record["place"], 0))
        found = blotter.run(self.job, copy)
        ledger = found.ledger
        assert (ledger.used, ledger.replaced, ledger.rejected, ledger.skipped) == self.model.ledger()
        for name in self.results.keys() - self.passing():
            assert spelled(found[name].to_pylist()) == spelled(
                self.model.answer(self.results[name], shown=True)
            )
        shutil.rmtree(copy.parent)

    def passing(self):
        return set() if self.model.is_keyed else {"listed", "current"}

    def check_outputs(self, result):
        out = self.folder / "run" / "out"
        for name, query in self.results.items():
            assert spelled(latest(f"{self.url}-{name}").values()) == spelled(self.model.answer(query)), name
            paths = (out / name).iterdir() if name in self.passing() else [out / f"{name}.parquet"]
            rows = [row for path in paths for row in pyarrow.parquet.read_table(path).to_pylist()]
            assert spelled(rows) == spelled(self.model.answer(query, shown=name not in self.passing())), name
        result = "middle" if self.model.has_retention else result
        copied = ({name: row[name] for name in row if name[0] != "_"} for row in self.copies[result].values())
        assert spelled(copied) == spelled(self.model.answer(self.results[result]))
        assert len(latest(f"{self.url}-rejects")) == self.model.rejected
        assert (
            json.loads((self.folder / "run" / "summary.json").read_text())["used"] == self.model.ledger()[0]
        )


def spelled(rows):
    """Returns rows as a topic has them, in a fixed order."""
    return sorted(
        json.dumps(row, default=lambda value: str(value) if isinstance(value, datetime) else int(value))
        for row in rows
    )


def test_the_store_and_every_output_equal_plain_sql(broker, tmp_path_factory):
    run_state_machine_as_test(
        lambda: Runs(broker, tmp_path_factory.mktemp("runs")),
        settings=settings(
            max_examples=EXAMPLES, stateful_step_count=STEPS, suppress_health_check=list(HealthCheck)
        ),
    )
