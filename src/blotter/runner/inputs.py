"""Sorting what a user names as inputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from blotter.errors import UsageError
from blotter.kafka.client import Topic, is_topic
from blotter.runner.options import Options
from blotter.sources.files import Input, as_list
from blotter.store.database import is_store
from blotter.wording import listed


@dataclass(frozen=True)
class SortedInputs:
    paths: list[Input]  # files and the like
    topics: list[Topic]
    store: Path | None  # among the inputs, or as --store
    follows: bool

    @classmethod
    def of(cls, inputs: Input | Iterable[Input], options: Options) -> Self:
        given = as_list(inputs)
        topics = [Topic.parse(str(each)) for each in given if is_topic(each)]
        stores = [str(each) for each in given if is_store(each)]
        if not given:
            raise UsageError("There is no input. Name a file, a folder, a store or kafka://host:port/topic.")
        if len(topics) > 1 and not options.until_end:
            raise UsageError(
                "One run follows one topic. Add --until-end to read several, one after the other."
            )
        if len(stores) > 1:
            raise UsageError(f"{listed(stores)} are all stores. Give one.")
        if stores and options.store:
            raise UsageError(f"{stores[0]} is a store, and --store names another. Give one.")
        store = stores[0] if stores else options.store
        return cls(
            [each for each in given if not is_topic(each) and not (isinstance(each, str) and each in stores)],
            topics,
            Path(store).expanduser() if store else None,
            follows=bool(topics) and not options.until_end,
        )
