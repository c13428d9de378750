"""A city as a job: its layout is the mapping, and its offenses are kept for the analyses to query."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from blotter.arguments import Place, Table
from blotter.crime.filters import Filters
from blotter.crime.layouts.layout import Layout
from blotter.crime.layouts.mapping import OFFENSES, CityMapping
from blotter.crime.layouts.recognition import layout_of_files, mapping_of_topic, read_codes
from blotter.crime.offenses import Offenses
from blotter.errors import DataError, UsageError
from blotter.jobs.source import EVENTS
from blotter.result import Result
from blotter.runner.options import Options
from blotter.runner.prepared import Given, PreparedJob
from blotter.runner.runner import start
from blotter.runner.runs import Run
from blotter.sources.files import Input
from blotter.wording import listed

Analysis = Callable[[Offenses], Result]

REMEMBERED = 3  # states of a store, each with what has been learned of the city


@dataclass(frozen=True)
class CityOptions:
    run: Options
    city: Place | Layout | None = None
    codes: Table | None = None
    filters: Filters = field(default_factory=Filters)
    unread: Sequence[str] = ("offense_id",)  # columns that an analysis does without, which saves memory

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Picks the options out of a public function's arguments."""
        filters = Filters.parse(*(arguments[name] for name in ("from_", "to", "type", "district")))
        return cls(Options.among(arguments), arguments["city"], arguments["codes"], filters)


class City:
    """A run over a city's records."""

    def __init__(self, run: Run) -> None:
        assert isinstance(run.job.mapping, CityMapping)
        self.run = run
        self.mapping = run.job.mapping
        self._recent: dict[tuple[int, int], Offenses] = {}
        self._lock = threading.Lock()

    @contextmanager
    def offenses(self) -> Iterator[Offenses]:
        """Opens the offenses as they now stand. Any thread may, while another takes more in."""
        with self.run.snapshot() as snapshot:
            ledger = snapshot.ledger
            if not ledger.used and self.run.follows:
                raise DataError("No usable record has arrived yet. This fills in as soon as one does.")
            if not ledger.used:
                raise DataError(f"There is no usable record in {listed(self.run.source_names())} ({ledger}).")
            with self._lock:
                if (version := (ledger.read, ledger.replaced)) not in self._recent:
                    names = [Path(name).name for name in self.run.source_names()]
                    columns = tuple(name for name in OFFENSES.names if name in self.run.job.columns)
                    self._recent = dict(list(self._recent.items())[1 - REMEMBERED :])
                    self._recent[version] = Offenses(
                        snapshot, self.mapping.layout, names, self.mapping.codes, columns=columns
                    )
                offenses = self._recent[version]
            yield replace(offenses, snapshot=snapshot)


@contextmanager
def open_city(
    inputs: Input | Sequence[Input],
    options: CityOptions,
    *,
    reads: Mapping[str, Place | None] | None = None,
    writes: Mapping[str, Place | None] | None = None,
) -> Iterator[City]:
    """Starts a run over a city's files, topic or store. `reads` and `writes` are as in `start`."""
    with start(inputs, partial(_prepare, options), options.run, reads=reads, writes=writes) as run:
        yield City(run)


def analyze(
    analysis: Analysis,
    inputs: Input | Sequence[Input],
    options: CityOptions,
    *,
    for_map: Analysis | None = None,
) -> Result:
    """Runs an analysis and writes its outputs. `for_map` takes its place in those that are GeoJSON."""
    with open_city(inputs, options) as city:
        city.run.read()
        with city.offenses() as whole:
            offenses = whole.filtered(options.filters)
            chosen = {
                name: for_map if for_map and name.lower().endswith(".geojson") else analysis
                for name in options.run.outputs
            }
            results = {each: each(offenses) for each in set(chosen.values()) or {analysis}}
        result = results.get(analysis) or next(iter(results.values()))
        city.run.write(lambda name: results[chosen[name]], result)
        return result


def _prepare(options: CityOptions, given: Given) -> PreparedJob:
    """Chooses the layout and the offense codes. A store remembers them, so they are named only once."""
    files = given.files()
    has_input = bool(files or given.topics)
    stored = given.stored.sources[EVENTS].city if given.stored else None
    if given.stored and not stored:
        raise DataError(
            f"The store {given.store} holds a job's results, not a city. Read it with `blotter run`."
        )
    if not (stored or has_input):
        raise DataError(f"The store {given.store} is empty. Fill it with `blotter load`.")
    if given.store and has_input and not options.run.store:
        raise UsageError(
            f"{given.store} is a store, and is only read when it is an input. Add to it with --store {given.store}."
        )
    code_files = [] if options.codes is None else given.engine.expand([options.codes])
    codes = stored["codes"] if stored and options.codes is None else read_codes(code_files)
    # A known layout is recognized afresh, so that another city's file is noticed.
    own = Layout(**stored["layout"]) if stored else None
    city = options.city or (own if own and not (own.recognized_by and files) else None)
    if files:
        city, files = layout_of_files(files, city)
    if given.topics:
        mapping = mapping_of_topic(given.topics[0], options.run.properties, city, codes)
    else:
        mapping = CityMapping(layout_of_files([], city)[0], codes)

    layout = mapping.layout
    reads = {file.origin: "the table of offense codes" for file in code_files if file.origin}
    if options.city and not isinstance(options.city, Layout) and Path(options.city).is_file():
        reads[Path(options.city)] = "the layout file"
    return PreparedJob(
        mapping,
        {
            "the city": layout.title,
            "what is counted": layout.unit,
            "the key": layout.key_roles,
            "the offense codes": codes,
        },
        files,
        reads,
        city={"layout": asdict(layout), "codes": codes},
        columns=[name for name in mapping.schema.names if name not in options.unread],
    )
