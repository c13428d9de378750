"""State, offsets and the ledger, committed together."""
