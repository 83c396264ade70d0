//! What is told from the start of a CSV file, and what is left to a setting.

use feedlog_model::config::{Csv, Delimiter};
use feedlog_model::csv::{Ambiguity, detect};

/// The column names joined by the delimiter, and the last line that is not data.
fn told(sample: &str, settings: &Csv) -> Result<(String, u64), Ambiguity> {
    let beginning = detect(sample.as_bytes(), settings)?;
    let delimiter = char::from(beginning.layout.delimiter).to_string();
    Ok((beginning.layout.names.join(&delimiter), beginning.last_header_line))
}

fn named(names: &[&str]) -> Csv {
    Csv { names: names.iter().map(|&name| name.into()).collect(), ..Csv::default() }
}

#[test]
fn the_header_is_found_however_the_file_was_saved() {
    for (sample, names, line) in [
        ("a,b\n1,2\n", "a,b", 1),
        ("a;b\r\n1,5;2,5\r\n", "a;b", 1),
        ("a\tb\n1\tx, y\n", "a\tb", 1),
        ("sep=|\na|b,c\n1|2,3\n", "a|b,c", 2),
        ("a , b, \n1, 2, \n", "a,b", 1),
        ("Prices, 2024\n\na,b,c\n1,2,3\n4,5,6\n", "a,b,c", 3),
        ("Prices,,\n,,\na,b,c\nx,y,z\n", "a,b,c", 3),
        ("Exported,2024-01-31\nRows,2\na,b,c\n1,2,3\n4,5,6\n", "a,b,c", 3),
        ("Bid,,Ask,\nprice,size,ask,lots\n1,2,3,4\n", "price,size,ask,lots", 2),
        (",a,b\n0,1,2\n", ",a,b", 1),
        ("a,b,c\n1,2,\n3,4,\n", "a,b,c", 1),
        ("a,b\nx,y,z\nx,y,z\n", "a,b", 1),
        ("name\nSmith, J\nBrown\nJones\n", "name", 1),
        ("a,b\n", "a,b", 1),
        ("10, 20\n30, 40\n", "", 0),
    ] {
        assert_eq!(told(sample, &Csv::default()), Ok((names.into(), line)), "{sample}");
    }
}

#[test]
fn names_serve_files_with_and_without_a_header() {
    for (sample, names, line) in [
        ("x,1,2\ny,3,4\n", "symbol,price,size", 0),
        ("x,N/A,N/A\ny,3,4\n", "symbol,price,size", 0),
        ("x,,\ny,3,4\n", "symbol,price,size", 0),
        ("x,,\ny,a,b\n", "symbol,price,size", 0),
        ("Size,Symbol,Price\n1,x,2\n", "Size,Symbol,Price", 1),
        ("symbol,px,qty\nx,1,2\n", "symbol,price,size", 1),
    ] {
        assert_eq!(told(sample, &named(&["symbol", "price", "size"])), Ok((names.into(), line)), "{sample}");
    }
    assert!(matches!(told("b,x\n1,2\n", &named(&["a", "b"])), Err(Ambiguity::Names { line: 1, .. })));
}

#[test]
fn what_can_be_read_two_ways_waits_for_a_setting() {
    let years = "country,2020,2021\nfr,1,2\n";
    assert_eq!(told(years, &Csv::default()), Err(Ambiguity::Header { line: 1 }));
    assert_eq!(
        told(years, &Csv { header: Some(true), ..Csv::default() }),
        Ok(("country,2020,2021".into(), 1))
    );

    let marks = "1,5;2\n3,5;4\n";
    assert_eq!(told(marks, &named(&["a", "b"])), Err(Ambiguity::Delimiter(',', ';')));
    assert_eq!(told(marks, &Csv { decimal_comma: Some(true), ..named(&["a", "b"]) }), Ok(("a;b".into(), 0)));
    assert_eq!(
        told(marks, &Csv { delimiter: Some(Delimiter(b',')), ..named(&["a", "b"]) }),
        Ok(("a,b".into(), 0))
    );

    let details = "Exported,2024-01-31\na,b\n1,2\n";
    assert_eq!(told(details, &Csv::default()), Err(Ambiguity::Header { line: 1 }));
    assert_eq!(told(details, &Csv { skip: Some(1), ..Csv::default() }), Ok(("a,b".into(), 2)));
}

#[test]
fn spaces_are_padding_only_where_every_delimiter_has_one() {
    let trims = |sample: &str| detect(sample.as_bytes(), &Csv::default()).unwrap().layout.trim;
    assert!(trims("a, b, c\n1, 2, 3\n"));
    assert!(trims("a,b,c\n1, 2, 3\n"));
    assert!(!trims("a,b,c\n1, two,3\n"));
    assert!(!trims("a,b\n\"x, y\",z\n"));
}

#[test]
fn skipping_a_row_that_might_be_data_is_made_known() {
    let is_doubtful =
        |sample: &str| detect(sample.as_bytes(), &named(&["a", "b"])).unwrap().skips_doubtful_rows;
    assert!(is_doubtful("oops,bad\n1,2\n") && is_doubtful("Title\na,b\n1,2\n"));
    assert!(!is_doubtful("a,b\n1,2\n") && !is_doubtful("1,2\n"));
}

#[test]
fn a_csv_file_is_not_read_as_json() {
    let parse =
        |feed: &str| feedlog_model::Pipeline::parse(&format!("feeds: {{ f: {{ {feed} }} }}"), "f.yaml");
    assert!(parse("file: a.CSV.gz").unwrap_err().to_string().contains("add `format: csv`"));
    assert!(parse("file: a.CSV.gz, format: csv").is_ok());
}
