"""A WebSocket feed to Kafka, on uvloop, with no decoding to text. Arguments: brokers, topic, port."""

import sys

import orjson
import uvloop
from confluent_kafka import Producer
from websockets.asyncio.client import connect


async def record(brokers: str, topic: str, port: str) -> None:
    """Appends every message under its symbol, until the connection ends."""
    producer = Producer(
        {
            "bootstrap.servers": brokers,
            "acks": "all",
            "enable.idempotence": True,
            "compression.type": "lz4",
            "linger.ms": 5,
            "delivery.report.only.error": True,
        }
    )
    url = f"ws://127.0.0.1:{port}"
    async with connect(url, compression=None, ping_interval=None, max_queue=4096, proxy=None) as feed:
        while True:
            message = await feed.recv(decode=False)
            key = orjson.loads(message)["symbol"]
            while True:
                try:
                    producer.produce(topic, message, key)
                    break
                except BufferError:
                    producer.poll(0.001)


if __name__ == "__main__":
    uvloop.run(record(*sys.argv[1:]))
