"""Made-up records, and random queries over them whose answer does not depend on the order of the rows.

Few names are used, so that aliases, columns, lookups and common table expressions keep hiding each other.
Many of the queries are invalid; the caller asks DuckDB which.
"""

from datetime import datetime, timedelta

import pyarrow as pa

FIELDS = {"id": "integer", "kind": "text", "at": "timestamp", "price": "double", "n": "integer"}
EVENTS = pa.schema(
    {"id": pa.int64(), "kind": pa.string(), "at": pa.timestamp("us"), "price": pa.float64(), "n": pa.int64()}
)
KINDS = pa.table({"kind": ["a", "b", "z"], "label": ["first", "second", "unused"]})
ALIASES = ["n", "kind", "id", '"at"', "label", "x", "y", "total", "e", "rowid", "_offset", "_key0", "N"]

# For each type, its expressions over {i}ntegers, {t}exts, {m}oments and {d}oubles.
FUNCTIONS = {
    "i": [
        *(
            "{i} // 2",
            "{i} % 3",
            "-({i})",
            "{i} + {i}",
            "abs({i})",
            "coalesce({i}, 0)",
            "length({t})",
            "hour({m})",
        ),
        *("CASE WHEN {i} > 1 THEN 1 END", "nullif({i}, 1)", "({d})::INT", "greatest({i}, {i})", "{i} & 2"),
        *(
            "levenshtein({t}, 'ab')",
            "list_sum(list_transform([{i}], lambda n: n + 1))::INT",
            "strpos({t}, 'a')",
        ),
        *(
            "date_diff('hour', TIMESTAMP '2024-01-01', {m})",
            "(SELECT count(*) FROM kinds)",
            "(hash({i}) % 3)::INT",
        ),
    ],
    "t": [
        *("upper({t})", "({t}).lower()", "{t} || '!'", "left({t}, 1)", "({i})::TEXT", "strftime({m}, '%d')"),
        *(
            "regexp_replace({t}, '[aA]', 'x')",
            "split_part({t}, 'b', 1)",
            "coalesce({t}, 'none')",
            "dayname({m})",
        ),
        *("json_object('k', {t}) ->> 'k'", "{{'k': {t}}}.k", "[{t}, 'z'][1]", "md5_number({t})::TEXT"),
    ],
    "m": [
        *(
            "date_trunc('day', {m})",
            "time_bucket(INTERVAL 6 HOUR, {m})",
            "({m})::DATE",
            "{m} - INTERVAL 3 HOUR",
        ),
        *("date_trunc('day', {m})", "{m} + INTERVAL 1 MONTH"),
    ],
    "d": [
        "{d} * 2",
        "round({d})",
        "({i}) / 4",
        "least({d}, 3)",
        "sign(jaro_winkler_similarity({t}, 'ab', 0.9)) / 2",
    ],
}
CONDITIONS = [
    *("{i} > 0", "{i} >= 1", "{t} <> 'a'", "{t} ILIKE 'a%'", "{i} IN (1, 2, 5)", "{i} IS NULL OR {d} > 2"),
    *("{t} IN (SELECT kind FROM kinds)", "{m} > '2024-01-02'", "{i} BETWEEN -1 AND 3", "NOT {i} = 2"),
]
AGGREGATES = {
    "i": [
        *("count(*)", "count(*)", "count({t})", "sum({i})", "min({i})", "max({i})", "count_if({i} > 1)"),
        *(
            "count(*) FILTER ({i} > 0)",
            "sum({i}) FILTER ({t} = 'a')",
            "bool_or({i} > 2)::INT",
            "max({i}) - min({i})",
        ),
        *("count(DISTINCT {i})", "({i}).sum()", "len(json_group_array(1))", "count(*) + {i}"),
    ],
    "t": ["min({t})", "max({t})", "max({t})", "max(md5_number({t}))::TEXT", "lower(min({t} COLLATE NOCASE))"],
    "m": ["min({m})", "max({m})"],
    "d": ["round(avg({i}) + 1e-7, 5)", "sum({d})", "round(mean({d}) + 1e-7, 5)", "max({d})", "median({i})"],
}
WHOLE_ROWS = [
    "to_json({row})::TEXT",
    "(hash({row}) % 7)::TEXT",
    "({row}).to_json()::TEXT",
    "#1::TEXT",
    "concat(*COLUMNS(*))",
]


def random_records(chance, count=30):
    def maybe(*values):
        return [chance.choice([*values, None]) for _ in range(count)]

    moments = [
        datetime(2024, 1, 1) + timedelta(hours=hours) for hours in (0, 1, 5, 23, 24, 30, 33, 50, 700, 720)
    ]
    kinds, prices = maybe("a", "a", "b", "A", "ab"), maybe(0.25, 1.5, 2.0, 7.75)
    return pa.table([range(count), kinds, maybe(*moments), prices, maybe(-3, 0, 1, 2, 3, 5, 15, 25)], EVENTS)


def random_query(chance):
    """Stacks one to three SELECTs on `events`, as subqueries and as common table expressions."""
    table, definitions = "events", {}
    columns = {"id": "i", "kind": "t", '"at"': "m", "price": "d", "n": "i"}
    for _ in range(chance.choice([0, 0, 0, 1, 1, 2])):
        select, columns = _Select(chance, table, columns).make()
        if chance.random() < 0.5:
            table = f"({select})"
        else:
            table = chance.choice(
                [name for name in ("a", "b", "events", "_merged", "c") if name not in definitions]
            )
            definitions[table] = select
    if chance.random() < 0.1:
        definitions["kinds"] = "SELECT 'a' AS kind, 'hidden' AS label"
    select, _ = _Select(chance, table, columns).make()
    defined = ", ".join(f"{name} AS ({query})" for name, query in definitions.items())
    return f"WITH {defined} {select}" if defined else select


class _Select:
    def __init__(self, chance, table, columns):
        self.chance, self.own = chance, columns
        self.columns = {
            **columns,
            **({f"e.{name}": kind for name, kind in columns.items()} if self.often(0.3) else {}),
        }
        self.tables = f"{table} AS e"
        if self.often(0.3):
            join, more = self.pick(
                ("e LEFT JOIN kinds USING (kind)", {"label": "t", "kinds.kind": "t"}),
                ("e JOIN kinds k ON e.kind = k.kind", {"label": "t", "k.kind": "t"}),
                ("e NATURAL JOIN kinds", {"label": "t"}),
                ("e FULL JOIN kinds USING (kind)", {"label": "t"}),
                ("e ANTI JOIN kinds USING (kind)", {}),
                ("e, kinds k", {"k.label": "t"}),
                ("e, unnest([1, 2, 2]) AS u(x)", {"x": "i"}),
                ('e, unnest(sliding_windows(e."at", INTERVAL 12 HOUR, INTERVAL 6 HOUR)) AS w(y)', {"y": "m"}),
                ("e, LATERAL (SELECT n + 1 AS y)", {"y": "i"}),
                ("e(x)", {"x": "i"}),
            )
            # Where a number is matched with text, it is up to DuckDB's optimizer whether a cast fails.
            if "kinds" not in join or columns.get("kind", "t") == "t":
                self.tables, self.columns = f"{table} AS {join}", self.columns | more

    def often(self, share):
        return self.chance.random() < share

    def pick(self, *choices):
        return self.chance.choice(choices)

    def fill(self, template, depth=0):
        select = self

        class Parts:
            def __getitem__(self, kind):
                return "e" if kind == "row" else select.expression(kind, depth + 1)

        return template.format_map(Parts())

    def expression(self, kind, depth=0):
        if depth < 3 and self.often(0.45 / (depth + 1)):
            is_whole = kind == "t" and self.often(0.2)
            return f"({self.fill(self.pick(*(WHOLE_ROWS if is_whole else FUNCTIONS[kind])), depth)})"
        constant = {"i": "1", "t": "'a'", "m": "TIMESTAMP '2024-01-02'", "d": "1.5::DOUBLE"}[kind]
        return self.pick(*[name for name, its in self.columns.items() if its == kind] or [constant])

    def make(self):
        """Returns the SELECT, and the types of the columns that it names."""
        where = (
            f" WHERE {self.fill(self.pick(*CONDITIONS, 'COLUMNS(*) IS NOT NULL'))}"
            if self.often(0.35)
            else ""
        )
        self.aliases = self.chance.sample(ALIASES, 6)
        self.shown, self.items = {}, []
        rest = self.group() if self.often(0.55) else self.project()
        if self.often(0.12):
            self.show(
                f"rank() OVER (PARTITION BY {self.pick(*self.shown or ['1'])} ORDER BY {self.pick(*self.shown or ['1'])})",
                "i",
            )
        if self.often(0.2):
            first = self.pick(*self.shown, self.expression("i"), "1")
            rest += self.pick(
                " ORDER BY ALL LIMIT 3", f" ORDER BY {first} DESC, COLUMNS(*)", f" ORDER BY {first}"
            )
            if len(self.shown) == len(self.items) and "ALL" not in rest[-12:] and self.often(0.7):
                rest = (
                    rest.replace(", COLUMNS(*)", "")
                    + "".join(f", {n + 1}" for n in range(len(self.items)))
                    + " LIMIT 3"
                )
        distinct = "DISTINCT " if self.often(0.07) and "LIMIT" not in rest else ""
        return f"SELECT {distinct}{', '.join(self.items)} FROM {self.tables}{where}{rest}", self.shown

    def show(self, expression, kind):
        """Adds an item, and returns its name."""
        is_bare = expression in self.columns and self.often(0.7)
        name = expression.split(".")[-1] if is_bare else self.aliases.pop()
        self.items.append(expression if is_bare else f"{expression} AS {name}")
        self.shown[name] = kind
        return name

    def project(self):
        if self.often(0.3):
            self.items.append(
                self.pick("*", "*", "e.*", "* EXCLUDE (price)", "* REPLACE (n + 1 AS n)", "COLUMNS('i|n')")
            )
            self.shown |= self.own
        for kind in self.chance.sample("iitmd", self.pick(0, 1) if self.items else self.pick(1, 2, 3)):
            self.show(self.expression(kind), kind)
        if self.often(0.08):
            self.show(self.fill("unnest([{i}, {i}])"), "i")
        return ""

    def group(self):
        keys, spellings = [], []
        for kind in self.chance.sample("iitmm", self.pick(0, 1, 1, 1, 2)):
            keys.append(key := self.expression(kind))
            if self.often(0.85):
                name = self.show(key, kind)
                key = self.pick(key, name, str(len(self.items)))
            spellings.append(key)
        for kind in self.chance.sample("iiitmd", self.pick(1, 1, 2)):
            self.show(self.fill(self.pick(*AGGREGATES[kind])), kind)
        listed = ", ".join(spellings)
        rest = (
            self.pick("ALL", "ALL", *[listed] * 5, f"ROLLUP ({listed})") if keys else self.pick("", "", "ALL")
        )
        rest = rest and f" GROUP BY {rest}"
        if self.often(0.3):
            tested = self.pick(
                *keys, *self.shown, self.fill(self.pick(*AGGREGATES["i"])), self.expression("i")
            )
            rest += f" HAVING {self.pick('{} >= 1', '{} // 2 >= 1', '{} IS NOT NULL').format(tested)}"
        if self.often(0.08):
            rest += (
                f" QUALIFY rank() OVER (PARTITION BY {self.pick(*keys, *self.shown)} ORDER BY count(*)) = 1"
            )
        return rest
