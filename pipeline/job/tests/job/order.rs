//! The output is in input order, or sorted and stable, for any number of threads.

use crate::{Folder, run_clean};

const ROWS: u64 = 60_000;

/// Every note has a quoted line break, so that most chunks end inside one.
fn line(n: u64) -> String {
    let amount = if n.is_multiple_of(17) { String::new() } else { format!("{}.5", amount(n)) };
    format!("{n},g{},{amount},\"first, \"\"{n}\"\"\nsecond\"\n", n % 3)
}

fn amount(n: u64) -> i64 {
    (n * 7919 % 1000) as i64 - 500
}

fn table(rows: impl IntoIterator<Item = u64>) -> String {
    std::iter::once("n,group,amount,note\n".to_owned()).chain(rows.into_iter().map(line)).collect()
}

#[test]
fn rows_keep_their_input_order() {
    let folder = Folder::with(&[("in1", &table(0..ROWS / 2)), ("in2", &table(ROWS / 2..ROWS))]);
    for threads in [1, 2, 7] {
        let summary = run_clean(folder.csv_job("rest: keep, file: out.csv").threads(threads));
        assert_eq!((summary.progress.messages, summary.tables["t"]), (ROWS, ROWS));
        assert!(folder.read("out.csv") == table(0..ROWS), "{threads} threads");
    }
}

#[test]
fn a_sort_is_stable_with_nulls_last() {
    let folder = Folder::with(&[("in", &table(0..ROWS))]);
    let mut expected: Vec<u64> = (0..ROWS).collect();
    expected
        .sort_by_key(|&n| (n % 3, n.is_multiple_of(17), if n.is_multiple_of(17) { 0 } else { -amount(n) }));
    let settings = "columns: { amount: decimal }, rest: keep, sort: [group, -amount], file: out.csv";
    for threads in [1, 64] {
        run_clean(folder.csv_job(settings).threads(threads));
        assert!(folder.read("out.csv") == table(expected.clone()), "{threads} threads");
    }
    assert_eq!(folder.names(), ["in", "out.csv"]);
}

#[test]
fn feeds_fill_a_shared_table_in_the_order_in_which_they_are_declared() {
    let large: String = (0..ROWS).map(|n| format!("{{\"n\":{n}}}\n")).collect();
    let folder = Folder::with(&[("large", &large), ("small", "id\n-1\n")]);
    run_clean(folder.job(
        "
        feeds:
          large: { file: large, queue: 1KiB }
          small: { file: small, format: csv }
          unused: { file: missing }
        tables:
          both:
            inputs: [{ feed: large }, { feed: small, columns: { n: { from: id } } }]
            columns: { n: bigint }
            file: both.csv
            header: false
          few: { feed: large, columns: { n: bigint }, where: n < 2, file: out/few.jsonl }
          for_the_database: { feed: unused, columns: { n: bigint } }
        ",
    ));
    let expected: String = (0..ROWS as i64).chain([-1]).map(|n| format!("{n}\n")).collect();
    assert!(folder.read("both.csv") == expected);
    assert_eq!(folder.read("out/few.jsonl"), "{\"n\":0}\n{\"n\":1}\n");
}
