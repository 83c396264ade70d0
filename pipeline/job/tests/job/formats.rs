//! What the writers make of each type.

use std::fs::File;

use feedlog_job::transform::{Type, Value};
use feedlog_job::write::{Column, CsvOptions, Destination, Format, WriteError, Writer};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use parquet::record::Field;

use crate::{Folder, run_clean};

fn column(name: &str, ty: Type) -> Column {
    Column { name: name.into(), ty, scale: None }
}

fn csv(options: CsvOptions, name: &str, values: &[Value<'_>]) -> String {
    let folder = Folder::with(&[]);
    let destination = Destination::File(folder.path("out"));
    let mut writer = Writer::create(destination, Format::Csv(options), &[column(name, Type::Text)]).unwrap();
    values.iter().for_each(|value| writer.write(std::slice::from_ref(value)).unwrap());
    writer.finish().unwrap();
    folder.read("out")
}

#[test]
fn formulas_are_defused_and_numbers_are_left_alone() {
    let texts = ["=1+1", "+A1", "-2+3", "@x", "\tx", " =x", "=\"a\",b", "-1.5", "+2e-3", "-", "a=b"];
    let values: Vec<Value> =
        texts.into_iter().map(Value::from).chain([Value::Bigint(-1), Value::Null]).collect();
    assert_eq!(
        csv(CsvOptions::default(), "=h", &values),
        "'=h\n'=1+1\n'+A1\n'-2+3\n'@x\n'\tx\n' =x\n\"'=\"\"a\"\",b\"\n-1.5\n+2e-3\n-\na=b\n-1\n\"\"\n"
    );
    assert_eq!(csv(CsvOptions { verbatim: true, ..CsvOptions::default() }, "=h", &values[..1]), "=h\n=1+1\n");
}

#[test]
fn any_value_that_holds_the_delimiter_is_quoted() {
    let options = CsvOptions { header: false, delimiter: b':', ..CsvOptions::default() };
    assert_eq!(
        csv(options, "t", &[Value::Time(0), "a,b".into(), "a\rb".into()]),
        "\"00:00:00\"\na,b\n\"a\rb\"\n"
    );
}

fn parquet_rows(reader: &SerializedFileReader<File>) -> Vec<Vec<Field>> {
    let fields = |row: parquet::record::Row| row.into_columns().into_iter().map(|(_, field)| field).collect();
    reader.get_row_iter(None).unwrap().map(|row| fields(row.unwrap())).collect()
}

#[test]
fn parquet_holds_every_type_exactly_and_refuses_to_round() {
    let decimal =
        |digits: i128| parquet::data_type::Decimal::from_bytes(digits.to_be_bytes().to_vec().into(), 38, 18);
    let cells = [
        (Type::Text, "é", Field::Str("é".into())),
        (Type::Bigint, "-7", Field::Long(-7)),
        (Type::Decimal, "-0.12379999458789825", Field::Decimal(decimal(-123_799_994_587_898_250))),
        (Type::Double, "0.5", Field::Double(0.5)),
        (Type::Boolean, "true", Field::Bool(true)),
        (Type::Timestamp, "1970-01-01T00:00:01.000000001Z", Field::Long(1_000_000_001)),
        (Type::Date, "1969-12-31", Field::Date(-1)),
        (Type::Time, "00:00:02.000000003", Field::Long(2_000_000_003)),
        (Type::Uuid, "01010101-0101-0101-0101-010101010101", Field::Bytes(vec![1; 16].into())),
        (Type::Blob, "0x00ff", Field::Bytes(vec![0, 0xff].into())),
    ];
    let columns = cells.each_ref().map(|(ty, ..)| column(&format!("{ty:?}"), *ty));
    let is_null = |row: usize, position: usize| row < 2000 && (row + position).is_multiple_of(7);
    let folder = Folder::with(&[]);
    let mut writer =
        Writer::create(Destination::File(folder.path("out")), Format::Parquet, &columns).unwrap();
    let mut expected = Vec::new();
    for row in 0..5000 {
        let cell = |(position, (ty, text, field)): (usize, &(Type, &'static str, Field))| match is_null(
            row, position,
        ) {
            true => (Value::Null, Field::Null),
            false => (Value::parse(text, *ty).unwrap(), field.clone()),
        };
        let (mut values, fields): (Vec<_>, Vec<_>) = cells.iter().enumerate().map(cell).unzip();
        writer.write(&values).unwrap();
        expected.push(fields);
        if row < 2 {
            values[2] = Value::parse(["1e-19", "1e20"][row], Type::Decimal).unwrap();
            assert!(
                matches!(writer.write(&values), Err(WriteError::Unfit(unfit)) if unfit.detail.contains("`scale`"))
            );
        }
    }
    assert!(!folder.path("out").exists());
    writer.finish().unwrap();
    assert!(parquet_rows(&SerializedFileReader::try_from(&*folder.path("out")).unwrap()) == expected);
}

#[test]
fn a_sorted_parquet_file_has_row_groups_with_true_bounds() {
    const ROWS: i64 = 500_000;
    let numbers: String = (0..ROWS).map(|n| format!("{}\n", n * 7919 % ROWS)).collect();
    let folder = Folder::with(&[("in", &format!("n\n{numbers}"))]);
    run_clean(folder.csv_job("columns: { n: bigint }, sort: n, file: out.parquet").threads(3));
    let reader = SerializedFileReader::try_from(&*folder.path("out.parquet")).unwrap();
    assert!(parquet_rows(&reader).into_iter().eq((0..ROWS).map(|n| [Field::Long(n)])));
    assert!(reader.num_row_groups() > 1);
    let mut first = 0;
    for group in reader.metadata().row_groups() {
        let Some(Statistics::Int64(bounds)) = group.column(0).statistics() else { panic!("no bounds") };
        assert_eq!(
            (bounds.min_opt(), bounds.max_opt()),
            (Some(&first), Some(&(first + group.num_rows() - 1)))
        );
        first += group.num_rows();
    }
}
