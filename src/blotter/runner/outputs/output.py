"""What the runner's loop asks of an output."""

from blotter.sinks.interface import Sink
from blotter.store.batch import Batch
from blotter.store.progress import OutputProgress
from blotter.store.store import Store


class Output:
    """Feeds one sink from a store. While following, the longer that takes, the less often it is done."""

    seconds: float = 0  # at least this long between two deliveries
    patience: float = 10  # and at least this many times as long as the last one took
    is_in_every_commit = False
    precedes_forgetting = False  # whether it must be up to date before a window is forgotten
    outlasts_failure = False  # whether it is brought up to date when the run fails

    def __init__(self, store: Store) -> None:
        self.store = store
        self.due = 0.0
        self.delivered: object = None  # the version that it last delivered

    def version(self) -> object:
        """Returns something that changes whenever there may be more to deliver."""
        return self.store.progress.commits

    def add(self, batch: Batch) -> None:
        """Sees a batch, inside its transaction."""

    def stage(self) -> None:
        """Works out what to deliver, at the end of a transaction, so that a failure undoes it."""

    def commit(self) -> None:
        """Delivers it, once the transaction is committed."""


class RememberedOutput(Output):
    """An output of which the store remembers what it has received, if its sink has an address."""

    def __init__(self, store: Store, sink: Sink) -> None:
        super().__init__(store)
        self.sink = sink
        known = store.progress.outputs
        self.is_new = sink.address not in known
        self.progress = known.get(sink.address or "") or OutputProgress(number=len(known) + 1)

    def note(self, progress: OutputProgress) -> None:
        self.progress = progress
        if self.sink.address:
            self.store.note_output(self.sink.address, progress)
