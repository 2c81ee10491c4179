"""Debezium's embedded engine on PostgreSQL: each index must equal its table."""

import base64
import json
import re
import uuid
from datetime import date, timedelta
from decimal import Decimal

import pytest

from changes import Feed, Table, differences, documented, noise, some_keys
from programs import HERE, HOST, java, postgres, running

EPOCH = date(1970, 1, 1)
MOVED = 1000


def array(size, element):
    return lambda random: [element(random) for _ in range(size)]


def hstore(random):
    return ",".join(f"{key}=>{value}" for key, value in some_keys(random).items())


def decimal(random):
    return Decimal(random.randrange(10**20)).scaleb(-4)


def day(random):
    return EPOCH + timedelta(random.randrange(30000))


# All but the first three are large enough to be left out of an update that does not change them.
COLUMNS = {
    "name": ("text", lambda random: f'théière "{random.random()}"'),
    "price": ("numeric(20,4)", decimal),
    "stock": ("integer", lambda random: random.randrange(1000)),
    "body": ("text", noise),
    "summary": ("varchar", noise),
    "image": ("bytea", lambda random: random.randbytes(3000)),
    "plain_json": ("json", lambda random: json.dumps(some_keys(random))),
    "binary_json": ("jsonb", lambda random: json.dumps(some_keys(random))),
    "markup": ("xml", lambda random: f"<p>{noise(random)}</p>"),
    "attributes": ("hstore", hstore),
    "tags": ("text[]", array(3, noise)),
    "labels": ("varchar[]", array(3, noise)),
    "notes": ("jsonb[]", array(2, lambda random: json.dumps(noise(random)))),
    "counts": ("integer[]", array(700, lambda random: random.getrandbits(31))),
    "totals": ("bigint[]", array(350, lambda random: random.getrandbits(53))),
    "links": ("uuid[]", array(180, lambda random: str(uuid.UUID(int=random.getrandbits(128))))),
    "days": ("date[]", array(700, day)),
    "ranks": ("smallint[]", array(1400, lambda random: random.getrandbits(15))),
    "vector": ("float8[]", array(350, lambda random: random.getrandbits(20) / 8)),
    "prices": ("numeric(20,4)[]", array(200, decimal)),
    "flags": ("boolean[]", array(2500, lambda random: random.random() < 0.5)),
}
CASTS = {name: kind for name, (kind, _) in COLUMNS.items()}
MAKERS = {name: make for name, (_, make) in COLUMNS.items()}

# Debezium has no placeholder for these. Unless the identity is FULL, it sends null instead.
NULLED = {"ranks", "vector", "prices", "flags"}

BARE = "converter.schemas.enable=false\n"
OTHER_MODES = "hstore.handling.mode=map\nbinary.handling.mode=hex\n"


def create_table(database, schema, identity):
    name = f"{schema}.items"
    columns = ", ".join(f"{column} {kind}" for column, kind in CASTS.items())
    database.run(f"CREATE SCHEMA {schema}; CREATE TABLE {name} (id integer PRIMARY KEY, {columns})")
    database.run(f"ALTER TABLE {name} REPLICA IDENTITY {identity}")
    for column in list(COLUMNS)[3:]:
        database.run(f"ALTER TABLE {name} ALTER {column} SET STORAGE EXTERNAL")
    return Table(database, name, MAKERS, moves_whole=identity != "FULL", casts=CASTS)


def rows_of(database, table, other_modes):
    """In the forms that Debezium gives each type."""
    selected = {
        "price": "price::text", "prices": "prices::text[]", "links": "links::text[]",
        "plain_json": "plain_json::text", "binary_json": "binary_json::text",
        "notes": "notes::text[]", "attributes": "hstore_to_json(attributes)",
    }
    columns = ", ".join(f"{selected.get(name, name)} AS {name}" for name in COLUMNS)
    rows = database.run(f"SELECT id, {columns} FROM {table.name}")
    for row in rows:
        if image := row["image"]:
            row["image"] = image.hex() if other_modes else base64.b64encode(image).decode()
        row["days"] = row["days"] and [(each - EPOCH).days for each in row["days"]]
    return rows


def less_what_debezium_never_sent(rows, documents):
    """The two documented losses under the default replica identity."""
    assert all(documents[str(MOVED)][column] is None for column in NULLED)

    def sent(row):
        document = documents.get(str(row["id"]), {})
        if row["id"] == MOVED:
            row = {column: row[column] for column in ("id", "name", "price", "stock")}
        return {**row, **{column: None for column in NULLED if document.get(column) is None}}

    return [sent(row) for row in rows]


def connector(database):
    return f"""
        name=shop
        connector.class=io.debezium.connector.postgresql.PostgresConnector
        offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore
        topic.prefix=shop
        database.hostname={HOST}
        database.port={database.port}
        database.user=postgres
        database.dbname=postgres
        plugin.name=pgoutput
        heartbeat.interval.ms=100
        provide.transaction.metadata=true
    """


def server_properties(heading):
    """Debezium Server passes these on to the engine, without their prefixes."""
    return re.sub(r"(?m)^debezium\.(source\.)?", "", documented(heading, "properties"))


@pytest.mark.parametrize("preset, more", [
    pytest.param("debezium", "", id="debezium-defaults"),
    pytest.param("debezium", BARE + OTHER_MODES, id="debezium-bare", marks=pytest.mark.soak),
    pytest.param("debezium-flat", "", id="flat-defaults", marks=pytest.mark.soak),
    pytest.param("debezium-flat", BARE + OTHER_MODES, id="flat-bare"),
])
def test_each_index_equals_its_table(
    bulkhop, broker, opensearch, meilisearch, tmp_path, preset, more
):
    flat = preset == "debezium-flat"
    recipe = documented("Debezium", "libconfig").replace('"debezium"', f'"{preset}"')
    feed = Feed(bulkhop, broker, [opensearch, meilisearch], tmp_path, recipe)
    properties = tmp_path / "connector.properties"

    with postgres() as database:
        database.run("CREATE EXTENSION hstore")
        tables = [create_table(database, "eu", "DEFAULT"), create_table(database, "us", "FULL")]
        for table in tables:
            table.insert(25)
        properties.write_text("\n".join([
            connector(database), server_properties("Debezium"),
            server_properties("Flattened rows") if flat else "", more,
        ]))
        relay = HERE / "debezium/Relay.java"
        with running(java("debezium", relay, broker.url, feed.exchange, properties)) as debezium:
            debezium.wait_for(lambda: feed.carried("théière"), "the snapshot")
            for table in tables:
                table.churn(60)
                table.insert(id=MOVED + 1)
                database.run(f"UPDATE {table.name} SET id = {MOVED} WHERE id = {MOVED + 1}")
            database.run("SELECT pg_logical_emit_message(true, 'audit', 'hello')")
            tables[0].insert(name="the last row")
            debezium.wait_for(lambda: feed.carried("the last row"), "the last row")
        expected = {table.name: rows_of(database, table, bool(more)) for table in tables}

    for text in ('["__debezium_unavailable_value"]', '{"ts_ms":', '"BEGIN"', '"audit"'):
        assert feed.carried(text)
    by_schema = documented("Tables of one name", "libconfig").split('"')[1]
    for engine in feed.engines:
        prefix = engine.index_name()
        index = "{/__schema|/payload/__schema}-{/__table|/payload/__table}" if flat else by_schema
        feed.drain(engine, {"mapping.index": f"{prefix}-{index}", "sink.indexes": f"{prefix}-*"})
        for name, rows in expected.items():
            documents = engine.documents(f"{prefix}-{name.replace('.', '-')}")
            for document in documents.values():
                if not more and document.get("attributes"):
                    document["attributes"] = json.loads(document["attributes"])
            if name == "eu.items":
                rows = less_what_debezium_never_sent(rows, documents)
            assert differences(documents, rows) == {}, f"{name} on {engine.name}"
