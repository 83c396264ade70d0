//! Reading pipeline files: variables, short forms, exact scalars, and errors with their lines.

use feedlog_model::Pipeline;

const FEED: &str = "feeds:\n  ticks:\n    tcp: { listen: '127.0.0.1:1' }\n";

fn parse(text: &str) -> Result<Pipeline, String> {
    let env = |name: &str| (name == "SET").then(|| "a: [b".to_owned());
    Pipeline::parse_with(text, "p.yaml", &env).map_err(|problems| problems.to_string())
}

#[test]
fn an_unknown_key_shows_its_line_and_the_nearest_key() {
    let error = parse(&format!("{FEED}    partitons: 3\n")).unwrap_err();
    assert_eq!(
        error,
        "p.yaml, line 4, feeds.ticks.partitons: unknown key `partitons`; did you mean `partitions`?"
    );
}

#[test]
fn a_mistake_in_a_short_form_shows_its_line() {
    let error = parse(&format!("{FEED}tables:\n  t:\n    columns:\n      price: decimel\n")).unwrap_err();
    assert!(error.starts_with("p.yaml, line 7, tables.t.columns.price:"), "{error}");
    assert!(error.contains("`decimal`"), "{error}");
}

#[test]
fn variables_fill_values_and_add_no_structure() {
    let kafka = "kafka:\n  brokers: ['${SET}', '${UNSET:-x:1}', '$${SET}'] # ${IGNORED}\n";
    assert_eq!(parse(&format!("{FEED}{kafka}")).unwrap().kafka.brokers, ["a: [b", "x:1", "${SET}"]);
    let error = parse(&format!("{FEED}name: ${{UNSET}}\n")).unwrap_err();
    assert!(error.starts_with("p.yaml, line 4, name: the environment variable UNSET is not set"), "{error}");
}

#[test]
fn an_error_shows_the_variable_and_not_its_value() {
    let error = parse(&format!("{FEED}    partitions: ${{SET}}\n")).unwrap_err();
    assert!(error.ends_with("found `${SET}`"), "{error}");
}

#[test]
fn scalars_keep_their_digits_and_one_value_is_a_list() {
    let table =
        "tables:\n  t:\n    feed: ticks\n    key: p\n    columns:\n      p: { from: 1.10, default: 0.10 }\n";
    let pipeline = parse(&format!("{FEED}{table}")).unwrap();
    let table = &pipeline.tables["t"];
    assert_eq!(table.key, ["p"]);
    assert_eq!(table.columns["p"].from.as_deref(), Some("1.10"));
    assert_eq!(table.columns["p"].default.as_deref(), Some("0.10"));
}

#[test]
fn a_key_given_twice_is_refused() {
    let error = parse(&format!("{FEED}name: a\nname: b\n")).unwrap_err();
    assert!(error.starts_with("p.yaml, line 5"), "{error}");
}

#[test]
fn every_mistake_is_reported_once_and_none_for_what_follows_from_it() {
    let text = "\
name: 9lives
feeds:
  a:
    websocket: { url: '${UNSET}', subscribe: [hello, [nested]] }
    partitions: many
  b:
    poll: { url: 'http://127.0.0.1:1', evry: 1s }
    legs: 0
  c: { tcp: { listen: nowhere } }
tables:
  t:
    colums:
      price: decimel
      size: { unit: days }
";
    let error = parse(text).unwrap_err();
    let places: Vec<_> = error.lines().map(|line| line.split(": ").next().unwrap()).collect();
    let expected = [
        "1, name",
        "4, feeds.a.websocket.url",
        "4, feeds.a.websocket.subscribe.1",
        "5, feeds.a.partitions",
        "7, feeds.b.poll.evry",
        "8, feeds.b.legs",
        "9, feeds.c.tcp.listen",
        "12, tables.t.colums",
        "13, tables.t.columns.price",
        "14, tables.t.columns.size.unit",
    ];
    assert_eq!(places, expected.map(|place| format!("p.yaml, line {place}")), "{error}");
}
