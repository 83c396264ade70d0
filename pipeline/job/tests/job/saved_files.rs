//! Files as people save them give the same rows, or a message that names the setting.

use crate::{Folder, explain, run_clean};

const TABLE: &str = "columns: { day: date, name: text, price: decimal }, file: out.csv";
const ROWS: &str = "day,name,price\n2024-01-31,\"Café, Ltd\",1.50\n2024-02-01,b,\n";

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    for text in [
        ROWS,
        "\u{feff}day,name,price\r\n2024-01-31,\"Café, Ltd\",1.50\r\n\r\n2024-02-01,b,N/A",
        "day,name,price\r2024-01-31,\"Café, Ltd\",1.50\r2024-02-01,b,\r",
        "sep=;\nDAY;Name ;PRICE\n2024/01/31;Café, Ltd;1.50\n1 Feb 2024;b;\n;;\n",
        "price\tname\tday\textra\n1.50\tCafé, Ltd\t2024-01-31\tx\n\tb\t2024-02-01\ty\n",
        "day, name, price, \n31 January 2024, \"Café, Ltd\", 1.50, \n2024-02-01, b, , \n",
        "Prices,,\nExported,2024-02-02,\n,,\nday,name,price\n\"2024-01-31\",\"Café, Ltd\",\"1.50\"\n2024-02-01,b,\n",
    ] {
        let folder = Folder::with(&[("in", text)]);
        run_clean(folder.csv_job(TABLE));
        assert_eq!(folder.read("out.csv"), ROWS, "{text}");
    }
}

#[test]
fn nothing_ambiguous_is_guessed() {
    for (bytes, setting) in [
        (&b"day,name,price\n01/02/2024,a,1\n"[..], "format"),
        (b"day,name,price\n2024-01-31,a,\"1,234\"\n", "decimal_comma"),
        (b"day,name,price\n2024-01-31,Caf\xe9,1\n", "encoding"),
        (b"day,name,price,caf\xe9\n2024-01-31,a,1,\n", "encoding"),
        (b"2024-01-31,a,1\n", "names"),
    ] {
        let folder = Folder::with(&[]);
        std::fs::write(folder.path("in"), bytes).unwrap();
        let said = folder
            .csv_job(TABLE)
            .run()
            .map_or_else(|error| explain(&error), |summary| summary.first_rejected[0].to_string());
        assert!(said.contains(setting) && said.contains("line "), "{said}");
    }
}

#[test]
fn files_with_other_columns_or_no_header_fill_one_table() {
    let files =
        [("in-AAPL", "Qty,Price\n2,1.5\n"), ("in-IBM", "3.5,4\n"), ("in-MSFT", "price,note,qty\n5.5,x,6\n")];
    let folder = Folder::with(&files);
    run_clean(folder.job(
        "
        feeds: { f: { file: in-*, format: csv, csv: { names: [price, qty] } } }
        tables:
          t:
            feed: f
            columns:
              file: { from: $source, type: text, store: false }
              symbol: { expr: \"regexp_extract(file, '[A-Z]+')\" }
              size: { from: qty, type: bigint }
            rest: keep
            file: out.csv
        ",
    ));
    assert_eq!(folder.read("out.csv"), "size,Price,note,symbol\n2,1.5,,AAPL\n4,3.5,,IBM\n6,5.5,x,MSFT\n");
}
