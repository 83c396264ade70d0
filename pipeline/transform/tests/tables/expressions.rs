//! What `expr` and `where` compute, and what they refuse at start-up.

use feedlog_transform::{Type, Unwanted};

use crate::harness::{Run, check, mistakes, one_table};

const MESSAGE: &str =
    r#"{"price":"2.50","size":4,"ratio":0.5,"side":"Buy","pair":"BTC-USD","time":"2021-07-01T02:30:15.5Z"}"#;

fn table(expr: &str, settings: &str) -> String {
    let helpers = "price decimal,size bigint,ratio double,side text,pair text,time timestamp,gone decimal";
    let helper = |pair: &str| pair.replace(' ', ": { store: false, type: ") + " }";
    let helpers: Vec<String> = helpers.split(',').map(helper).collect();
    one_table(&format!("columns: {{ v: {{ expr: {expr:?}, {settings} }}, {} }}", helpers.join(", ")))
}

#[track_caller]
fn gives(settings: &str, cases: &[(&str, &str)]) {
    check(cases, |expr| Run::new(&table(expr, settings)).send(MESSAGE).only());
}

#[test]
fn arithmetic_is_exact_and_only_division_rounds() {
    gives(
        "",
        &[
            ("price * size + 0.1 - -0.2", "10.30"),
            ("size / 16", "0.25"),
            ("2 / 3", "0.666666666666666667"),
            ("-7 % size", "-3"),
            ("price * ratio", "1.25"),
            ("size * 9223372036854775807", "out_of_range: CAST"),
            ("size::decimal * 9223372036854775807", "36893488147419103228"),
            ("price / (size - 4)", "arithmetic: nullif"),
            ("price / nullif(size, 4)", "null"),
            (
                "round(price) || ' ' || round(-1.005, 2) || ' ' || round(1250, -2) || ' ' || trunc(-price)",
                "3 -1.01 1300 -2",
            ),
            (
                "concat(floor(-price), ' ', ceil(price), ' ', abs(-price), ' ', sign(-ratio), ' ', mod(size, 3))",
                "-3 3 2.50 -1 1",
            ),
            ("sqrt(size) + power(2, 3) + ln(exp(0)) + round(ratio)", "11.0"),
            ("sqrt(-1)", "out_of_range: finite"),
        ],
    );
    gives("scale: 2", &[("price / 20", "0.12"), ("price * 3 / 20", "0.38"), ("size / 4", "1.00")]);
    gives("type: bigint", &[("price * size", "10"), ("price", "out_of_range: whole number")]);
}

#[test]
fn null_follows_sql() {
    gives(
        "",
        &[
            ("gone + 1", "null"),
            ("gone > 0 AND size < 0", "false"),
            ("gone > 0 AND size > 0", "null"),
            ("gone > 0 OR size > 0", "true"),
            ("size < 0 OR gone > 0", "null"),
            ("NOT gone > 0", "null"),
            ("(gone > 0) IS NOT TRUE AND gone IS NULL AND price IS NOT NULL", "true"),
            ("size IN (1, gone)", "null"),
            ("size NOT IN (1, 2.5) AND side IN ('Buy') AND price BETWEEN 2.5 AND size", "true"),
            ("coalesce(gone, size, price)", "4"),
            ("least(gone, size, price) || greatest(size, gone)", "2.504"),
            ("concat(side, gone) || coalesce(side || gone, '!')", "Buy!"),
            ("CASE WHEN gone > 0 THEN 1 / 0 WHEN size > 0 THEN price END", "2.50"),
            ("CASE side WHEN 'Sell' THEN -1 ELSE if(size > 1, 1, 0) END", "1"),
            ("try_cast(side AS bigint)", "null"),
            ("CAST(side AS bigint)", "bad_value: not a number"),
        ],
    );
    gives("default: 7", &[("gone * 2", "7")]);
}

#[test]
fn text_functions_count_characters() {
    gives(
        "",
        &[
            ("lower(SIDE) || upper(\"side\") || length('éa')", "buyBUY2"),
            ("substring('éabc' FROM 2 FOR 2) || substr('éabc', 0, 2) || substring(pair, 5)", "abéUSD"),
            (
                "left(pair, 3) || right(pair, 1) || left(pair, -5) || right(pair, -6) || right(side, 9)",
                "BTCDBTDBuy",
            ),
            ("trim(' a ') || ltrim('xxb', 'x') || trim(TRAILING 'x' FROM 'xcx')", "abxc"),
            ("split_part(pair, '-', 2) || split_part(pair, '-', -2) || position('U' IN pair)", "USDBTC5"),
            ("replace(pair, '-', '/')", "BTC/USD"),
            (
                "pair LIKE 'B_C-%' AND pair NOT LIKE 'B.C%' AND side ILIKE 'BUY' AND '5%' LIKE '5!%' ESCAPE '!'",
                "true",
            ),
            ("starts_with(pair, 'BTC') AND ends_with(pair, 'USD') AND NOT contains(pair, 'x')", "true"),
            ("regexp_extract($source, '([A-Z]+)_')", "MSFT"),
            ("regexp_extract(pair, '(x)?-', 0) || regexp_matches(pair, '^B')", "-true"),
            ("regexp_extract(pair, '[0-9]')", "null"),
            (
                "regexp_replace(pair, '(.+)-(.+)', '\\2$\\1') || regexp_replace('aa', 'a', 'b', 'g')",
                "USD$BTCbb",
            ),
        ],
    );
}

#[test]
fn times_use_the_zone_of_their_column() {
    gives(
        "",
        &[
            ("DATE '2012-06-21' + TIME '09:30:00.000000001'", "2012-06-21T09:30:00.000000001Z"),
            ("(DATE '2012-06-21' + TIME '09:30') AT TIME ZONE 'Asia/Tokyo'", "2012-06-21T00:30:00Z"),
            ("time + INTERVAL '90 minutes' - price * INTERVAL 1 SECOND", "2021-07-01T04:00:13Z"),
            ("CAST(time AS date) + 31 - DATE '2021-07-01'", "31"),
            ("time > '2021-07-01' AND time < DATE '2021-07-02'", "true"),
            ("epoch(time - date_trunc('minute', time)) || ' ' || epoch_ms(time)", "15.5 1625106615500"),
            ("to_timestamp(1625106615.5) = time AND epoch_ns($received) = 1700000000000000001", "true"),
            ("time + INTERVAL '15000 weeks'", "out_of_range: 2261"),
        ],
    );
    gives(
        "zone: America/New_York",
        &[
            ("CAST(regexp_extract($source, '[0-9-]{10}') AS date) + TIME '09:30'", "2012-06-21T13:30:00Z"),
            ("CAST(time AS date)", "2021-06-30"),
            (
                "date_trunc('day', time) || date_trunc('week', time)",
                "2021-06-30T04:00:00Z2021-06-28T04:00:00Z",
            ),
            ("date_trunc('month', time)", "2021-06-01T04:00:00Z"),
            ("extract(hour FROM time) * 100 + date_part('dow', time)", "2203"),
            ("strftime(time, '%Y%m%d %H')", "20210630 22"),
            ("strptime('01/07/2021', '%d/%m/%Y')", "2021-07-01T04:00:00Z"),
        ],
    );
    gives("type: timestamp, unit: s", &[("size * 400000000", "2020-09-13T12:26:40Z")]);
}

#[test]
fn types_are_inferred() {
    for (expr, ty) in [
        ("size + 1", Type::Bigint),
        ("size / 2", Type::Decimal),
        ("price + ratio", Type::Double),
        ("coalesce(size, price)", Type::Decimal),
        ("size > 1", Type::Boolean),
        ("'x'", Type::Text),
    ] {
        let mut run = Run::new(&table(expr, ""));
        assert_eq!(run.transformer.plan().tables()[0].columns[0].ty, ty, "{expr}");
        assert_eq!(run.send(MESSAGE).rows[0].1[0].ty(), Some(ty), "{expr}");
    }
}

#[test]
fn mistakes_are_found_at_start_up() {
    for (expr, complaint) in [
        ("prise * 2", "did you mean `price`?"),
        ("side + 1", "`+` does not take a text and a bigint"),
        ("side = 1", "do not go together"),
        ("size AND true", "must be true or false"),
        ("price *", "not a SQL expression"),
        ("price; drop table t", "not a SQL expression"),
        ("(SELECT 1)", "not supported"),
        ("lowr(side)", "did you mean `lower`?"),
        ("lower(size)", "the call is lower(text), and this is lower(bigint)"),
        ("regexp_extract(side, '(')", "unclosed group"),
        ("regexp_extract(side, 'a', 1)", "no group 1"),
        ("time > 'soon'", "not a timestamp"),
        ("time - time", "epoch"),
        ("time + INTERVAL '1 month'", "nanoseconds to weeks"),
        ("CAST(price AS decimal(10, 2))", "takes no size"),
        ("CAST(size AS timestamp)", "cannot become"),
        ("data.p", "is a path"),
        ("v + 1", "computed from itself"),
        (&vec!["1"; 200].join("+"), "100 operators at most"),
    ] {
        let message = mistakes(&table(expr, ""));
        assert!(
            message.contains("tables.t.columns.v.expr") && message.contains(complaint),
            "{expr}: {message}"
        );
    }
}

#[test]
fn a_row_that_where_drops_cannot_fail_elsewhere() {
    let columns = "columns: { each_costs: { expr: total / size }, total: decimal, size: bigint, s: text }";
    let output = Run::table(&format!("{columns}, key: s, where: size > 0")).send_all([
        r#"{"total":"junk","size":0}"#,
        r#"{"total":1}"#,
        r#"{"total":1,"size":8,"s":"A"}"#,
    ]);
    assert_eq!(output.lines(), ["0.125,1,8,A"]);
    assert_eq!((output.rejects, output.unwanted), (vec![], vec![Unwanted::Where { table: 0 }; 2]));
}
