# Random readings, ten a second, all from one region. The seed makes every run give the same values.
#   feedlog run --config examples/random-beacon/feedlog.yaml --for 2s
name: sensors

feeds:
  probe:
    beacon:
      every: 100ms
      seed: 42
      fields:
        region: eu-west
        sensor: { random: text }
        temperature: { random: decimal, min: -20, max: 45 }
        faulty: { random: boolean }
    partitions: 1

tables:
  readings:
    feed: probe
    columns:
      region: text
      time: timestamp
      sensor: text
      temperature: decimal
      faulty: boolean
    key: region
    time: time
    file: "-"
