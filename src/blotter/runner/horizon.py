"""Moving a retention's horizon, so that no answer depends on the size of the batches."""

from blotter.store.batch import Batch
from blotter.store.store import Store


class Horizon:
    """A record moves the horizon only once all that was waiting when it was read has been read too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._backlog: dict[int, int] | None = None  # the offset at which it ends, in each partition
        self._newest: int | None = None  # the latest time that had been read when it was noted

    def follow(self, batch: Batch) -> None:
        """Takes in a batch of the topic that is being followed."""
        if not batch.bookmark:
            return
        offsets = batch.bookmark.offsets
        if not any(batch.lag.values()):
            self.catch_up()
            return
        if self._backlog and all(offsets[partition] >= end for partition, end in self._backlog.items()):
            self._store.move_horizon(self._newest)
            self._backlog = None
        if self._backlog is None:
            self._backlog = {partition: offsets[partition] + lag for partition, lag in batch.lag.items()}
            self._newest = self._store.progress.newest

    def catch_up(self) -> None:
        """Moves it as far as it goes, since nothing is waiting."""
        self._store.move_horizon(self._store.progress.newest)
        self._backlog = None
