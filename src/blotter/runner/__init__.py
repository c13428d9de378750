"""The one wiring of a run: sources, engine, store and sinks."""
