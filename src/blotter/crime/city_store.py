"""A store that holds one city's offenses."""

from dataclasses import asdict
from pathlib import Path

from blotter.crime.layouts.layout import Layout
from blotter.crime.layouts.mapping import CityMapping
from blotter.crime.layouts.recognition import layout_of_files, mapping_of_topic, read_codes
from blotter.crime.offenses import Offenses
from blotter.crime.opening import CityOptions
from blotter.engines.datasets import StoredRecords
from blotter.engines.interface import BatchSpec, Engine
from blotter.errors import DataError
from blotter.formats.file import File
from blotter.kafka.client import Topic
from blotter.runner.intake import Intake
from blotter.runner.publisher import Publisher
from blotter.sources.files import Input
from blotter.store.definition import Definition
from blotter.store.store import Store


class CityStore:
    """The store remembers the layout and the offense codes, so they are named only once."""

    def __init__(
        self, store: Store, engine: Engine, options: CityOptions, paths: list[Input], topics: list[Topic]
    ) -> None:
        self.store = store
        self._topics = topics
        stored = store.definition.city if store.progress.commits else None
        if stored is None and store.progress.commits:
            raise DataError(
                f"The store {store.path} holds a job's results, not a city. Read it with `blotter run`."
            )
        if stored is None and not (paths or topics):
            raise DataError(f"The store {store.path} is empty. Fill it with `blotter load`.")
        self.files: list[File] = engine.expand(paths)
        options.protect(self.files)
        codes = (
            read_codes(engine.expand([options.codes]))
            if options.codes is not None
            else stored["codes"]
            if stored
            else {}
        )
        # A known layout is recognized afresh, so that another city's file is noticed.
        own = Layout(**stored["layout"]) if stored else None
        city = options.city or (own if own and not (own.recognized_by and self.files) else None)
        if self.files:
            layout, self.files = layout_of_files(self.files, city)
            city = layout
        if topics:
            self.mapping = mapping_of_topic(topics[0], options.properties, city, codes)
        else:
            self.mapping = CityMapping(layout_of_files([], city)[0], codes)
        definition = self._definition()
        if stored and (changed := store.definition.differences(definition.identity)):
            raise DataError(
                f"The store {store.path} holds {stored['layout']['title']}, and {' and '.join(changed)} "
                "would now differ. Load this into a new store."
            )
        store.prepare(definition, self.mapping.schema, {})
        self.publisher = Publisher(store, options, follows=not options.until_end)
        self.publisher.settle_each_commit()
        self.intake = Intake(
            store, BatchSpec(self.mapping, {}, definition, lambda: None), engine, self.publisher, options
        )

    def take_in(self) -> None:
        self.intake.take_files(self.files)
        for topic in self._topics:
            self.intake.take_topic(topic)
        self.intake.finish()

    def offenses(self) -> Offenses:
        sources = [Path(name).name for name in self.store.sources()]
        return Offenses(StoredRecords(self.store), self.mapping.layout, sources, self.mapping.codes)

    def _definition(self) -> Definition:
        layout, codes = self.mapping.layout, self.mapping.codes
        identity = {
            "the city": layout.title,
            "what is counted": layout.unit,
            "the key": layout.key_roles,
            "the offense codes": codes,
        }
        city = {"layout": asdict(layout), "codes": codes}
        return Definition(identity, kept=self.mapping.schema.names, key=list(self.mapping.key), city=city)
