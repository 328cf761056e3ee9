"""Writes orders with Confluent's serializers: produce.py FORMAT FRAMING BROKERS TOPIC REGISTRY.

FRAMING is `prefix`, `header` or `bare`, or for Avro a container file's codec. It leaves the schema
files in the working directory. The tests hold the rows that the orders must give.
"""

import datetime as dt
import importlib
import io
import json
import shutil
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import fastavro
import grpc_tools.protoc
from confluent_kafka import Producer
from confluent_kafka import schema_registry as sr
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

FORMAT, FRAMING, BROKERS, TOPIC, URL = sys.argv[1:]
CLIENT = sr.SchemaRegistryClient({"url": URL})
SETTINGS = {"subject.name.strategy": sr.topic_subject_name_strategy}
SETTINGS |= {"schema.id.serializer": sr.header_schema_id_serializer} if FRAMING == "header" else {}
AT = dt.datetime(1969, 12, 31, 23, 59, 59, 123456, tzinfo=dt.UTC)
LINES = [{"sku": "a", "quantity": -2}, {"sku": "b", "quantity": 3}]


def record(name, /, **types):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": kind} for field, kind in types.items()]}


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def avro():
    party = record("common.Party", name="string", rating=["null", "int"])
    fields = {
        "id": "long",
        "ratio": "float",
        "open": "boolean",
        "note": ["null", "string"],
        "blob": "bytes",
        "side": {"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]},
        "price": logical("bytes", "decimal", precision=18, scale=4),
        "huge": logical("fixed", "decimal", name="Huge", size=16, precision=38, scale=10),
        "day": logical("int", "date"),
        "clock": logical("int", "time-millis"),
        "at": logical("long", "timestamp-micros"),
        "local": logical("long", "local-timestamp-millis"),
        "ref": logical("string", "uuid"),
        "either": ["null", "long", "string"],
        "vector": {"type": "array", "items": "double"},
        "tags": {"type": "map", "values": "int"},
        "lines": {"type": "array", "items": record("Line", sku="string", quantity="int")},
        "buyer": ["null", "common.Party"],
    }
    full = {
        "id": 2**53 + 1,
        "ratio": 0.1,
        "open": True,
        "note": "naïve",
        "blob": b"\0\xff",
        "side": "SELL",
        "price": Decimal("-12345678901234.5678"),
        "huge": Decimal("-1234567890123456789012345678.0000000001"),
        "day": dt.date(1969, 12, 31),
        "clock": dt.time(23, 59, 59, 999000),
        "at": AT,
        "local": 1709294400123,
        "ref": uuid.UUID("123e4567-e89b-12d3-a456-426614174000"),
        "either": 7,
        "vector": [1.5, -2e300],
        "tags": {"k": 1},
        "lines": LINES,
        "buyer": {"name": "Fund", "rating": None},
    }
    sparse = full | {"id": 2, "note": None, "either": "x", "vector": [], "tags": {}, "lines": [], "buyer": None}
    schema = record("shop.Order", **fields)
    Path("party.avsc").write_text(json.dumps(party))
    Path("order.avsc").write_text(json.dumps(schema))
    inline = fastavro.parse_schema(record("shop.Order", **fields | {"buyer": ["null", party]}))
    if FRAMING not in ("prefix", "header"):
        for order in (full, sparse):
            out = io.BytesIO()
            if FRAMING == "bare":
                fastavro.schemaless_writer(out, inline, order)
            else:
                fastavro.writer(out, inline, [order], codec=FRAMING)
            yield None, out.getvalue()
        return
    CLIENT.register_schema("party", sr.Schema(json.dumps(party), "AVRO"))
    current = sr.Schema(json.dumps(schema), "AVRO", [sr.SchemaReference("common.Party", "party", 1)])
    older = json.dumps(record("shop.Order", note="string", id="int"))
    keys = AvroSerializer(CLIENT, json.dumps(record("Key", id="long")), conf=SETTINGS)
    serializers = [AvroSerializer(CLIENT, text, conf=SETTINGS) for text in (current, older)]
    for version, order in [(0, full), (1, {"id": 3, "note": "gone"}), (0, sparse), (1, {"id": 4, "note": "old"})]:
        yield (keys, {"id": order["id"]}), (serializers[version], order)
    yield (keys, {"id": 3}), None


def protobuf():
    for name in ("order.proto", "party.proto"):
        shutil.copy(Path(__file__).with_name(name), name)
    known = Path(grpc_tools.__file__).with_name("_proto")
    options = ["-I.", f"-I{known}", "--python_out=.", "--descriptor_set_out=order.pb", "--include_imports"]
    assert grpc_tools.protoc.main(["protoc", *options, "party.proto", "order.proto"]) == 0
    sys.path.append(".")
    order = importlib.import_module("order_pb2").Shop.Order
    full = order(id=2**53 + 1, big=2**64 - 1, small=-5, ratio=0.1, price=-1.5, open=True, note="naïve", blob=b"\0\xff")
    full.MergeFrom(order(side="BUY", limit=0, account=9, vector=[1.5, -2e300], tags={"k": 1}, lines=LINES))
    full.MergeFrom(order(buyer={"name": "Fund"}, at=AT, took=dt.timedelta(seconds=-1.5), wrapped={"value": 0}))
    full.extra.update({"a": [None, True, "x", 1.5]})
    serializer = ProtobufSerializer(order, CLIENT, SETTINGS | {"use.deprecated.format": False})
    for message in (full, order(id=2, side=7, card="visa"), order()):
        yield str(message.id).encode(), message.SerializeToString() if FRAMING == "bare" else (serializer, message)


def json_schema():
    schema = {"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}}}
    serializer = JSONSerializer(json.dumps(schema), CLIENT, conf=SETTINGS)
    for order in ({"id": 2**53 + 1, "note": "naïve", "lines": LINES}, {"id": 2}):
        yield (serializer, {"id": order["id"]}), (serializer, order)


def serialized(part, field, headers):
    return part[0](part[1], SerializationContext(TOPIC, field, headers)) if isinstance(part, tuple) else part


producer = Producer({"bootstrap.servers": BROKERS})
for key, value in {"avro": avro, "protobuf": protobuf, "json": json_schema}[FORMAT]():
    headers = []
    parts = serialized(value, MessageField.VALUE, headers), serialized(key, MessageField.KEY, headers)
    producer.produce(TOPIC, *parts, headers=headers)
assert producer.flush(60) == 0
