# Adds a third column to header-less lines of two numbers: feedlog run -c examples/sum/feedlog.yaml
feeds:
  numbers:
    file: { path: "${INPUT:-numbers.csv}" }
    format: csv
    csv: { header: false, names: [a, b] }

tables:
  sums:
    feed: numbers
    columns:
      a: bigint
      b: bigint
      sum: { expr: a + b }
    file: "-"
    header: false
