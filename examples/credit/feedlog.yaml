# Cleans a million credit balances and sorts them:
#   examples/credit/generate > examples/credit/credit.csv
#   feedlog run -c examples/credit/feedlog.yaml --threads 4
feeds:
  credit:
    file: { path: "${INPUT:-credit.csv}" }
    format: csv

tables:
  balances:
    feed: credit
    columns:
      AccountRating: { from: Rating, type: text }
      Balance: { type: decimal, default: 0 }
    rest: keep
    sort: Balance
    file: "-"
