"""Running the dashboard, and in the same process the stream that feeds it."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import uvicorn

from blotter.crime.city_store import CityStore
from blotter.crime.filters import Filters
from blotter.crime.opening import CityOptions, open_offenses
from blotter.errors import UsageError
from blotter.jobs.job import Job, load_job, seconds
from blotter.result import Result
from blotter.runner.monitor import BatchReport
from blotter.runner.options import RunOptions, sort_inputs
from blotter.runner.publisher import Publisher
from blotter.runner.run import run
from blotter.sinks.destinations import Place
from blotter.sources.files import Input, as_list
from blotter.store.store import Store
from blotter.web.drawing.maps import Basemap
from blotter.web.panels.city import city_site
from blotter.web.panels.feed import Feed
from blotter.web.panels.job import finished_site, running_site
from blotter.web.panels.site import Site, query_of
from blotter.web.server.guard import Access, Guard
from blotter.web.server.routes import application
from blotter.web.server.scheduler import Scheduler
from blotter.web.snapshots import Snapshots
from blotter.wording import listed

log = logging.getLogger("blotter")

CITY_ONLY = ("city", "codes", "from_", "to", "type", "district")


def serve(
    inputs: Input | Sequence[Input],
    *,
    job: Place | Job | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    allow_host: Sequence[str] = (),
    boundaries: Place | None = None,
    tiles: str | None = None,
    tiles_credit: str | None = None,
    on_ready: Callable[[str], None] | None = None,
    **options: Any,
) -> Result:
    """Serves a city's dashboard, or a job's, until the event `stop` is set. A topic is followed.

    `on_ready` is given the address. The other options are those of `CityOptions`, or of `RunOptions` with
    a job. The result has no tables, only the ledger.
    """
    given = {"boundaries": boundaries, "tiles": tiles} | {name: options.get(name) for name in CITY_ONLY}
    if job is not None and (misplaced := [name for name, value in given.items() if value is not None]):
        raise UsageError(
            f"--{misplaced[0].rstrip('_')} is for a city's dashboard, and --job asks for a job's."
        )
    if job is None and "lookup" in options:
        raise UsageError("--lookup is for a job. Name one with --job, or give a city's codes with --codes.")
    access, basemap = Access(host, port, token, allow_host), Basemap.of(boundaries, tiles, tiles_credit)
    options.setdefault("until_end", False)
    with access.listen() as listener:  # first, so that a port in use is reported before a long read
        server = _Server(listener, access, basemap, on_ready)
        if job is None:
            return _serve_city(server, inputs, CityOptions(**options))
        return _serve_job(server, job, inputs, options)


@dataclass(frozen=True)
class _Server:
    listener: socket.socket
    access: Access
    basemap: Basemap
    on_ready: Callable[[str], None] | None

    @contextmanager
    def showing(self, site: Site, filters: Filters | None = None) -> Iterator[None]:
        board = Scheduler(site)
        app = Guard(application(site, board), self.access, self.basemap.tile_origin)
        # No access log: an address may hold the token.
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=2
        )
        server, url = uvicorn.Server(config), self.access.url(self.listener) + query_of(filters or Filters())
        thread = threading.Thread(target=server.run, args=[[self.listener]], daemon=True)
        thread.start()
        try:
            with board:
                log.info("The dashboard is ready at %s (Ctrl-C stops it)", url)
                if self.on_ready:
                    self.on_ready(url)
                yield
        finally:
            server.should_exit = True
            thread.join()


def _serve_city(server: _Server, inputs: Input | Sequence[Input], options: CityOptions) -> Result:
    paths, topics, stores = sort_inputs(inputs, until_end=options.until_end)
    if options.until_end or not topics:
        with open_offenses(inputs, options) as chosen:
            city = replace(chosen, filters=Filters())
            options.account_for(city.result({}), city.dataset.rejects)
            site = city_site(city.layout.title, lambda: nullcontext(city), server.basemap)
            with server.showing(site, chosen.filters):
                options.stop.wait()
            return Result({}, city.ledger)
    if stores:
        raise UsageError(f"{stores[0]} is a store. To add the topic to it, give it as --store {stores[0]}.")
    feed, filters = Feed(topics[0].name, seconds(options.trigger or 0)), options.filters
    options = replace(options, on_batch=_also(feed, options.on_batch))
    with (
        closing(options.open_engine()) as engine,
        Store(Path(options.store) if options.store else None) as store,
    ):
        stream = CityStore(store, engine, options, paths, topics)
        site = city_site(stream.mapping.layout.title, Snapshots(stream).open, server.basemap, feed)
        with server.showing(site, filters):
            stream.take_in()
        return stream.publisher.result()


def _serve_job(
    server: _Server, named: Place | Job, inputs: Input | Sequence[Input], options: dict[str, Any]
) -> Result:
    job, title = (named, "Job") if isinstance(named, Job) else (load_job(named), Path(named).stem)
    settings = RunOptions(**options)
    _, topics, _ = sort_inputs(inputs, until_end=settings.until_end)
    sources = listed(
        (Path(each).name if isinstance(each, str | Path) else "a table" for each in as_list(inputs)), 3
    )
    about = f"{job.description.rstrip('.') or 'Results'}. From {sources}."
    if settings.until_end or not topics:
        result = run(job, inputs, **options)
        with server.showing(finished_site(title, about, result)):
            settings.stop.wait()
        return replace(result, tables={})
    feed = Feed(topics[0].name, seconds(settings.trigger or job.trigger or 0))

    def beside(store: Store, publisher: Publisher) -> AbstractContextManager[None]:
        return server.showing(running_site(title, about, store, publisher, feed))

    options |= {"on_batch": _also(feed, settings.on_batch), "beside": beside}
    return replace(run(job, inputs, **options), tables={})


def _also(feed: Feed, on_batch: Callable[[BatchReport], None] | None) -> Callable[[BatchReport], None]:
    def record(report: BatchReport) -> None:
        feed.record(report)
        if on_batch:
            on_batch(report)

    return record
