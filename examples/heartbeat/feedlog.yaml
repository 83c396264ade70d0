# Every host that runs ingest reports itself every 5 seconds.
#   feedlog run --config examples/heartbeat/feedlog.yaml --for 12s    prints the rows, with no servers
#   feedlog dev --config examples/heartbeat/feedlog.yaml              stores them
name: heartbeat

feeds:
  hosts:
    beacon: { every: 5s }
    key: host
    partitions: 1

tables:
  heartbeats:
    feed: hosts
    columns:
      host: text
      time: timestamp
    key: host
    time: time
    file: "-"
