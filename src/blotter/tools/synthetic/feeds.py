"""Price ticks and calls for service, as messages."""

import json
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blotter.tools.synthetic.columns import column, draw, fill, pick, timestamps

START = datetime(2025, 1, 6, 9, 30, tzinfo=UTC).timestamp()

PRICES = {"ALFA": 24, "BRVO": 57, "CHRL": 103, "DLTA": 12, "ECHO": 240, "FXTR": 76, "GOLF": 38, "HOTL": 165}

CALL_TYPES = (
    "Passing Call", "Traffic Stop", "Parking Violation", "Suspicious Person", "Noise Nuisance", "Trespasser",
    "Audible Alarm", "Well Being Check", "Transit Inspection", "Suspicious Vehicle", "Fight No Weapon",
    "Petty Theft", "Car Break-In", "Meet With Citizen", "Assault / Battery", "Burglary", "Vandalism",
    "Stolen Vehicle", "Threats / Harassment", "Traffic Hazard", "Missing Person", "Fraud", "Robbery",
    "Lost Property", "Injury Accident", "Hit And Run", "Animal Complaint", "Found Property", "Fireworks",
    "Shots Heard",
)  # fmt: skip
# As in the real feed, a tenth of the dispositions are not in the table of radio codes.
DISPOSITIONS = {
    "HAN": 40, "CIT": 12, "ADV": 9, "GOA": 8, "REP": 7, "UTL": 5, "NOM": 3, "CAN": 3, "ND": 2, "ARR": 1,
    "Not recorded": 10,
}  # fmt: skip
STREETS = ("Sample St", "Example Av", "Specimen Bl", "Placeholder Wy", "Fiction St", "Pretend Dr")
ADDRESS_TYPES = {"Premise Address": 55, "Intersection": 30, "Common Location": 12, "Geo-Override": 3}

CALL = json.dumps(
    {
        "crime_id": "$id",
        "original_crime_type_name": "$type",
        "report_date": "${day}T00:00:00.000",
        "call_date": "${day}T00:00:00.000",
        "offense_date": "${day}T00:00:00.000",
        "call_time": "$time",
        "call_date_time": "${day}T$time:00.000",
        "disposition": "$disposition",
        "address": "$block Block Of $street",
        "city": "Synthetic City",
        "state": "ZZ",
        "agency_id": "1",
        "address_type": "$address_type",
        "common_location": "",
    }
)


def tick_block(first: int, size: int, seed: int = 0, start: float = START, rate: float = 1000) -> pa.Array:
    """Ticks as `source;YYYYMMDD HHMMSS;price;volume`.

    Tick n is dated n / rate seconds after `start`, in UTC.
    """
    random = np.random.default_rng([seed, first])
    elapsed = np.arange(first, first + size) / rate
    source = random.integers(len(PRICES), size=size)
    drift = 0.04 * np.sin(elapsed / 40 + source) + random.normal(0, 0.004, size)
    price = np.array(list(PRICES.values()))[source] * (1 + drift)
    seconds, which = np.unique((start + elapsed).astype(np.int64), return_inverse=True)
    return fill(
        "$source;$time;$price;$volume",
        source=pick(PRICES, source),
        time=pc.replace_substring_regex(timestamps(seconds), "[-:]", "").take(column(which)),
        price=column(price.round(2)),
        volume=column(random.geometric(0.01, size)),
    )


def call_block(first: int, size: int, seed: int = 0, start: float = START, rate: float = 1) -> pa.Array:
    """JSON with the keys of San Francisco's calls for service, dated as `tick_block` dates ticks."""
    random = np.random.default_rng([seed, first])
    number = np.arange(first, first + size)
    time = timestamps((start + number / rate).astype(np.int64))
    return fill(
        CALL,
        id=column(900_000_000 + number),
        type=pick(CALL_TYPES, draw(random, 1 / np.arange(1, len(CALL_TYPES) + 1), size)),
        day=pc.utf8_slice_codeunits(time, 0, 10),
        time=pc.utf8_slice_codeunits(time, 11, 16),
        disposition=pick(DISPOSITIONS, draw(random, DISPOSITIONS.values(), size)),
        block=column(100 * random.integers(1, 40, size)),
        street=pick(STREETS, random.integers(len(STREETS), size=size)),
        address_type=pick(ADDRESS_TYPES, draw(random, ADDRESS_TYPES.values(), size)),
    )
