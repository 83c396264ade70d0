//! `feedlog init --sample`: a draft loads, reads its own sample, and marks what it could not tell.

use std::path::Path;

use crate::Folder;

/// Drafts from a sample, and checks that the draft has `parts` and takes the whole sample. Returns its rows.
#[track_caller]
fn drafts(name: &str, sample: &str, parts: &[&str]) -> String {
    let (folder, file) = (Folder::with(&[(name, sample)]), shell_words::quote(name));
    folder.call(&format!("init --sample {file}")).is(0, &["wrote feedlog.yaml"]);
    let draft =
        folder.read("feedlog.yaml").split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    parts.iter().for_each(|part| assert!(draft.contains(part), "`{part}` is not in\n{draft}"));
    folder.call("check").is(0, &[]);
    folder.call(&format!("test {file} --json")).is(0, &[])
}

fn lines(line: impl Fn(u64) -> String) -> String {
    (1..=8).map(|n| line(n) + "\n").collect()
}

#[test]
fn json_gives_a_table_for_each_kind_with_its_key_time_and_sequence() {
    let trade = |n| format!(r#"{{"e":"trade","s":"A","T":179905500000{n},"n":{n},"p":"7"}}"#);
    let book = |n| {
        let (first, last) = (10 * n, 10 * n + 9);
        format!(r#"{{"e":"depth","s":"A","U":{first},"u":{last},"b":[["1.5","2"]],"a":[["1.6","3"]]}}"#)
    };
    let sample = lines(trade) + &lines(book) + "pong\n{\"e\":\"heartbeat\"}\n";
    let parts = [
        "ignore: pong",
        "match: { e: trade }",
        "time: { from: T, type: timestamp, unit: ms }",
        "price: { from: p, type: decimal }",
        "key: symbol",
        "time: time",
        "sequence: n ",
        "each: [b, a]",
        "sequence: { first: first_update_id, last: update_id }",
        "No table takes the messages whose e is heartbeat (1)",
    ];
    assert_eq!(drafts("a.jsonl", &sample, &parts).lines().count(), 8 + 16);
}

#[test]
fn a_number_that_two_different_rows_share_is_no_sequence() {
    let sample = lines(|n| format!(r#"{{"n":{n},"x":"a"}}"#)) + r#"{"n":8,"x":"b"}"#;
    drafts("a.jsonl", &sample, &["No column counts up by one"]);
}

#[test]
fn csv_as_a_spreadsheet_saves_it() {
    let rows = lines(|n| format!("007;1{n}.01.2027;41250,0{n}\r"));
    let rows = drafts(
        "a.csv",
        &format!("\u{feff}Ticker;Date;Adj Close\r\n{rows}"),
        &["decimal_comma: true", "time: date"],
    );
    assert!(rows.contains(r#"{"ticker":"007","date":"2027-01-11","adj_close":41250.01}"#), "{rows}");
    drafts("a.csv", &format!("trade_id,x\n{}", lines(|n| format!("{n}.0,a"))), &["sequence: trade_id"]);
}

#[test]
fn what_cannot_be_told_is_marked() {
    for (sample, doubt) in [
        ("day,x\n01/02/2027,a\n", "day or month first?"),
        ("time,x\n2027-01-04 09:30,a\n", "the times have no offset"),
        ("date,x\n46391,a\n", "this is no count since 1970"),
        ("price,x\n$1.50,a\n", "these are no plain numbers"),
        ("day,x\n2027-01-04,a\n2027-01-05,a\nTotal,a\n", "most values are a date, but \"Total\" is not"),
        ("1,2\n3,4\n", "there is no header"),
    ] {
        drafts("a.csv", sample, &[&format!("TODO: {doubt}")]);
    }
    let folder = Folder::with(&[("a.jsonl", &(lines(|n| format!(r#"{{"n":{n}}}"#)) + "{cut"))]);
    folder.call("init --sample a.jsonl -c -").is(0, &["TODO: 1 other could not be read"]);
}

#[test]
fn fix_codes_stay_text_and_a_password_is_left_out() {
    let message = |n| {
        let body =
            format!("35=D\x0152=20270104-09:30:0{n}\x0111={n}\x0155=A\x0140=2\x0144=1.5\x01554=hunter2\x01");
        let text = format!("8=FIX.4.4\x019={}\x01{body}", body.len());
        format!("{text}10={:03}\x01", text.bytes().fold(0, u8::wrapping_add))
    };
    let rows =
        drafts("a.log", &lines(message), &["order_type: { from: 40, type: text }", "time: sending_time"]);
    assert!(rows.contains(r#""client_order_id":"1""#) && !rows.contains("hunter2"), "{rows}");
}

#[test]
fn odd_names_add_no_structure_to_the_draft() {
    let sample = r#"{"a: b #":"x\nname: y","${HOME}":1,"bucket":2,"c.d":3,"$raw":4,"null":5,"名":6}"#;
    let rows = drafts("my [1] ${x}.jsonl", sample, &[]);
    let row = r#"{"a_b":"x\nname: y","home":1,"bucket_2":2,"c_d":3,"raw":4,"null":5,"名":6}"#;
    assert!(rows.contains(row), "{rows}");
}

#[test]
fn it_replaces_no_file_unasked_and_names_what_it_cannot_read() {
    let folder = Folder::with(&[("a.csv", "x,y\na,b\n"), ("feedlog.yaml", "mine"), ("sub/empty", "")]);
    folder.call("init --sample a.csv").is(2, &["--force"]);
    assert_eq!(folder.read("feedlog.yaml"), "mine");
    folder.call("init --sample a.csv --force --csv 'header: false'").is(0, &[]);
    folder.call("test a.csv").is(0, &["2 rows"]);
    folder.call("init --sample sub/empty -c -").is(2, &["it holds no message"]);
    folder.call("init --sample absent -c -").is(2, &["absent is not a file"]);
    folder.write("pretty.json", "[\n  {\n    \"a\": 1\n  }\n]\n");
    folder.call("init --sample pretty.json -c -").is(2, &["put each message on one line"]);
}

#[test]
fn drafts_of_recorded_feeds_take_all_their_rows() {
    let Some(samples) = std::env::var_os("FEEDLOG_SAMPLES") else {
        let notice = b"skipped: set FEEDLOG_SAMPLES to draft from recorded feeds\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    };
    for (sample, table) in [
        ("websocket/coinbase.jsonl", "match: 107 rows"),
        ("websocket/okx.jsonl", "trades: 74 rows"),
        ("websocket/binance.jsonl", "agg_trade: 1910 rows"),
        ("websocket/binance-depth.jsonl", "depth_update: 422 rows"),
        ("websocket/bitmex.jsonl", "trade: 27 rows"),
        ("fix/jse-indices-fixt11.fix", "updates: 9224 rows"),
        ("csv/eurofxref.csv", "eurofxref: 1 row"),
        ("csv/lobster-MSFT-messages.csv", "messages: 1000 rows"),
        ("csv/yahoo-GOOGL-daily.csv", "daily: 2335 rows"),
    ] {
        let (folder, path) = (Folder::with(&[]), Path::new(&samples).join(sample));
        let file = shell_words::quote(path.to_str().unwrap());
        folder.call(&format!("init --sample {file}")).is(0, &[]);
        folder.call("check").is(0, &[]);
        folder.call(&format!("test {file}")).is(0, &[table]);
    }
}
