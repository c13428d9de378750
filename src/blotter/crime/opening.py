"""From files, a topic or a store to `Offenses`, and from an analysis to its outputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from blotter.crime.filters import Filters
from blotter.crime.layouts.layout import Layout
from blotter.crime.layouts.mapping import OFFENSES, CityMapping
from blotter.crime.layouts.recognition import layout_of_files, read_codes
from blotter.crime.offenses import Offenses
from blotter.engines.interface import Engine
from blotter.errors import DataError, UsageError
from blotter.result import Result
from blotter.runner.options import StreamOptions, sort_inputs
from blotter.sinks.destinations import Place
from blotter.sources.files import Input
from blotter.store.store import Store
from blotter.wording import listed


@dataclass(frozen=True, kw_only=True)
class CityOptions(StreamOptions):
    until_end: bool = True
    unread: Sequence[str] = ("offense_id",)  # columns that the analysis does without, which saves memory
    city: Place | Layout | None = None
    codes: Input | None = None
    from_: str | date | None = None
    to: str | date | None = None
    type: str | Sequence[str] = ()
    district: str | Sequence[str] = ()

    @property
    def filters(self) -> Filters:
        return Filters.parse(self.from_, self.to, self.type, self.district)


def analyze(
    analysis: Callable[[Offenses], Result], inputs: Input | Sequence[Input], **options: Any
) -> Result:
    """Runs an analysis and writes its outputs. The options are those of `CityOptions`."""
    settings = CityOptions(**options)
    with open_offenses(inputs, settings) as offenses:
        result = analysis(offenses)
        settings.account_for(result, offenses.dataset.rejects)
        if to := settings.output_to:
            for name, table in list(result.tables.items())[: None if to.kind == "folder" else 1]:
                to.write(name, table.replace_schema_metadata({"notes": "\n".join(result.notes)}))
        return result


@contextmanager
def open_offenses(inputs: Input | Sequence[Input], options: CityOptions) -> Iterator[Offenses]:
    """A topic is read to its present end."""
    paths, topics, stores = sort_inputs(inputs, until_end=True)
    filters = options.filters
    if stores and (paths or topics):
        raise UsageError(
            f"{stores[0]} is a store, and an analysis does not change one. Add to it with `blotter load`."
        )
    with closing(options.open_engine()) as engine:
        if not (stores or topics or options.store):
            yield _from_files(paths, engine, options).filtered(filters)
            return
        from blotter.crime.city_store import CityStore

        store_path = stores[0] if stores else options.store
        with Store(Path(store_path) if store_path else None) as store:
            city = CityStore(store, engine, options, paths, topics)
            city.take_in()
            if not store.progress.ledger.used:
                raise DataError(
                    f"There is no usable record in {listed(store.sources()) or store.path} ({store.progress.ledger})."
                )
            yield city.offenses().filtered(filters)


def _from_files(paths: list[Input], engine: Engine, options: CityOptions) -> Offenses:
    layout, files = layout_of_files(engine.expand(paths), options.city)
    code_files = [] if options.codes is None else engine.expand([options.codes])
    options.protect(files + code_files)
    mapping = CityMapping(layout, read_codes(code_files))
    columns = [name for name in mapping.schema.names if name not in options.unread]
    dataset = engine.load(files, mapping, columns, {}, options.byte_counter(files))
    names = [Path(file.name).name for file in files]
    try:
        options.judge(dataset.ledger, dataset.rejects, listed(names, 3))
    except DataError:
        options.account_for(Result({}, dataset.ledger), dataset.rejects)
        raise
    return Offenses(
        dataset,
        layout,
        names,
        mapping.codes,
        columns=tuple(name for name in OFFENSES.names if name in columns),
    )
