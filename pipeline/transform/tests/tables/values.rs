//! How each type is read from text, and written back.

use feedlog_transform::{JsonRows, Type, Value};
use proptest::prelude::*;

use crate::harness::{Run, check, seeded};

#[track_caller]
fn column(settings: &str, cases: &[(&str, &str)]) {
    let mut run = Run::table(&format!("columns: {{ v: {{ {settings} }} }}"));
    check(cases, |text| run.send(serde_json::json!({ "v": text }).to_string()).only());
}

#[test]
fn numbers_fit_exactly_or_are_rejected() {
    column(
        "type: bigint",
        &[
            ("9223372036854775807", "9223372036854775807"),
            ("-9223372036854775808", "-9223372036854775808"),
            (" +12.00 ", "12"),
            ("1e3", "1000"),
            ("9223372036854775808", "out_of_range: make the column a decimal"),
            ("1.5", "out_of_range: whole number"),
            ("12abc", "bad_value: \"12abc\" is not a number"),
            ("\u{1b}[2J", "bad_value: \\u{1b}"),
        ],
    );
    column(
        "type: double",
        &[
            ("0.1", "0.1"),
            ("0e5", "0.0"),
            ("1e999", "out_of_range: double"),
            ("1e-999", "out_of_range: double"),
            ("inf", "bad_value: number"),
        ],
    );
}

#[test]
fn scale_rejects_what_it_would_have_to_round() {
    column(
        "type: decimal, scale: 2",
        &[("1.5", "1.5"), ("1.2500", "1.2500"), ("1.255", "out_of_range: `scale`")],
    );
}

#[test]
fn markers_of_no_value_take_the_default_except_in_text() {
    column(
        "type: decimal, default: 0.10",
        &[("", "0.10"), (" ", "0.10"), ("N/A", "0.10"), ("#n/a", "0.10"), ("-", "0.10")],
    );
    column("type: timestamp", &[("NULL", "null"), ("", "null")]);
    column("type: text, default: none", &[("N/A", "N/A"), (" a ", " a "), ("", "none")]);
}

#[test]
fn a_comma_is_never_guessed() {
    column(
        "type: decimal",
        &[
            ("1,234", "ambiguous: decimal_comma"),
            ("1,5", "ambiguous: thousands"),
            ("1.234,56", "ambiguous: decimal_comma"),
            ("1,234.56", "1234.56"),
            ("-1,234,567", "-1234567"),
            ("1,2,3", "bad_value: not a number"),
            ("a,b", "bad_value: not a number"),
        ],
    );
    column(
        "type: decimal, thousands: ','",
        &[
            ("1,234", "1234"),
            ("12,34,567.8", "1234567.8"),
            ("1,23", "bad_value: number"),
            ("0,123", "bad_value: number"),
        ],
    );
    column(
        "type: decimal, thousands: '.'",
        &[("1.234", "1234"), ("1.234,5", "1234.5"), ("1.5", "bad_value: number")],
    );
    column("type: bigint, thousands: ' '", &[("1 234\u{a0}567", "1234567")]);
    assert_eq!(
        Run::table("columns: { v: { type: decimal, thousands: . } }").send(r#"{"v":1.234}"#).only(),
        "1.234"
    );
}

#[test]
fn timestamps_take_the_unambiguous_spellings() {
    column(
        "type: timestamp",
        &[
            ("2021-04-17T16:43:30.244075123Z", "2021-04-17T16:43:30.244075123Z"),
            ("2021-04-17 16:43:30,5+05:30", "2021-04-17T11:13:30.500Z"),
            ("2021-04-17 16:43:30 -0400", "2021-04-17T20:43:30Z"),
            ("2021/4/7 9:05 PM UTC", "2021-04-07T21:05:00Z"),
            ("2021-04-17 12:05:00 am", "2021-04-17T00:05:00Z"),
            ("20111124-05:33:31.763", "2011-11-24T05:33:31.763Z"),
            ("20210417T164330Z", "2021-04-17T16:43:30Z"),
            ("Sat, 17 Apr 2021 16:43:30 GMT", "2021-04-17T16:43:30Z"),
            ("2021-04-17", "2021-04-17T00:00:00Z"),
            ("1969-12-31T23:59:59.999999Z", "1969-12-31T23:59:59.999999Z"),
            ("2021-04-17T16:43:30.1234567890000Z", "2021-04-17T16:43:30.123456789Z"),
            ("2021-04-17T16:43:30.1234567891Z", "out_of_range: finer than a nanosecond"),
            ("2021-02-30T00:00:00Z", "bad_value: calendar"),
            ("2021-04-17T24:00:00Z", "bad_value: format"),
            ("2021-04-17 16:43:30 EST", "bad_value: format"),
            ("9999-01-01T00:00:00Z", "out_of_range: 2261"),
            ("1618677810", "ambiguous: unit"),
            ("20210417", "ambiguous: unit"),
            ("16:43:30.000", "bad_value: has no date"),
            ("01/02/2026 10:00", "ambiguous: %d/%m/%Y %H:%M"),
        ],
    );
}

#[test]
fn counts_keep_their_fraction_and_give_no_absurd_year() {
    column(
        "type: timestamp, unit: ms",
        &[
            ("1617566591314", "2021-04-04T20:03:11.314Z"),
            ("1617566591314.000001", "2021-04-04T20:03:11.314000001Z"),
            ("0", "1970-01-01T00:00:00Z"),
            ("2021-04-04T20:03:11Z", "2021-04-04T20:03:11Z"),
            ("1617566591314000", "out_of_range: check `unit`"),
            ("1617566591", "out_of_range: another unit"),
            ("1.0000001", "out_of_range: finer"),
        ],
    );
    column(
        "type: time, unit: s",
        &[("35999.954513652", "09:59:59.954513652"), ("86400", "out_of_range: time of day")],
    );
    column("type: date, unit: s", &[("1617494400", "2021-04-04"), ("1617494401", "out_of_range: midnight")]);
}

#[test]
fn local_times_name_one_instant() {
    column(
        "type: timestamp, zone: America/New_York",
        &[
            ("2021-07-01 09:30:00", "2021-07-01T13:30:00Z"),
            ("2021-01-04 09:30:00", "2021-01-04T14:30:00Z"),
            ("2021-11-07 01:30:00-05:00", "2021-11-07T06:30:00Z"),
            ("2021-11-07 01:30:00", "ambiguous: happens twice"),
            ("2021-03-14 02:30:00", "ambiguous: never happens"),
        ],
    );
    column(
        "type: timestamp, format: '%d/%m/%Y %H:%M:%S%.f', zone: '+02:00'",
        &[
            ("01/02/2026 10:00:00.25", "2026-02-01T08:00:00.250Z"),
            ("01/02/26 10:00:00", "out_of_range: %y"),
            ("2026-02-01", "bad_value: does not fit the format"),
        ],
    );
    column("type: timestamp, format: '%s', zone: '+02:00'", &[("1617566591", "2021-04-04T20:03:11Z")]);
}

#[test]
fn dates_never_guess_their_order() {
    column(
        "type: date",
        &[
            ("13 April 2026", "2026-04-13"),
            ("13-APR-2026", "2026-04-13"),
            ("Sept. 3rd, 2026", "2026-09-03"),
            ("Monday, April 13, 2026", "2026-04-13"),
            ("20260413", "2026-04-13"),
            ("2026.04.13", "2026-04-13"),
            ("2026-04-13 00:00:00", "2026-04-13"),
            ("2026-04-13 10:00:00", "out_of_range: timestamp"),
            ("13/04/2026", "ambiguous: `format: \"%d/%m/%Y\"` or `format: \"%m/%d/%Y\"`"),
            ("1.2.26", "ambiguous: %d.%m.%y"),
        ],
    );
    column("type: date, format: '%m/%d/%Y'", &[("4/3/2026", "2026-04-03")]);
    column(
        "type: time",
        &[
            ("9:30", "09:30:00"),
            ("06:30:00.000Z", "06:30:00"),
            ("093000", "ambiguous: unit"),
            ("09:30+02", "bad_value: alone"),
        ],
    );
}

#[test]
fn booleans_uuids_and_blobs() {
    column(
        "type: boolean",
        &[("TRUE", "true"), ("N", "false"), ("1", "true"), ("2", "bad_value: true or false")],
    );
    column(
        "type: uuid",
        &[
            ("27FFF20BAF294F45874456DD1EF57DC0", "27fff20b-af29-4f45-8744-56dd1ef57dc0"),
            ("27ff", "bad_value: UUID"),
        ],
    );
    column("type: blob", &[("hi", "0x6869")]);
    column("type: blob, format: base64", &[("aGk=", "0x6869"), ("!", "bad_value: base64")]);
}

#[test]
fn json_rows_keep_digits_and_escape_text() {
    let row = [Value::parse("0.10", Type::Decimal).unwrap(), "a\"\n".into(), Value::Null, Value::Date(1)];
    let mut out = Vec::new();
    JsonRows::new(["p\"", "s", "n", "d"]).write(&row, &mut out);
    assert_eq!(String::from_utf8(out).unwrap(), r#"{"p\"":0.10,"s":"a\"\n","n":null,"d":"1970-01-02"}"#);
}

#[test]
fn numbers_sort_by_value_and_null_last() {
    let decimal = |text| Value::parse(text, Type::Decimal).unwrap();
    assert!(
        [decimal("-1e40"), Value::Bigint(-1), decimal("0.5"), Value::Bigint(2), decimal("10"), Value::Null]
            .is_sorted_by(|a, b| a < b)
    );
    assert_eq!(decimal("2.00"), Value::Bigint(2));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back(number: i64, double in prop::num::f64::NORMAL, days in -300_000..2_900_000, bytes: [u8; 16]) {
        let time = Value::Time(number.rem_euclid(86_400_000_000_000));
        let (uuid, blob) = (Value::Uuid(bytes), Value::Blob(bytes[..].into()));
        for value in [number.into(), Value::Timestamp(number), double.into(), Value::Date(days), time, uuid, blob] {
            let text = value.to_string();
            prop_assert_eq!(Value::parse(&text, value.ty().unwrap()), Ok(value));
        }
    }

    #[test]
    fn integers_of_every_length_read_as_the_standard_library_reads_them(text in "-?[0-9]{1,19}([/:aé][0-9]{0,8})?") {
        prop_assert_eq!(Value::parse(&text, Type::Bigint).ok(), text.parse().ok().map(Value::Bigint));
    }

    #[test]
    fn no_text_makes_a_reader_panic(text in "[-+0-9:.,/ TZeé]{0,30}|[0-9]{4}-[01][0-9]-[0-3][0-9][ T][0-9:.+Zapm-]{0,22}") {
        for ty in [Type::Bigint, Type::Decimal, Type::Double, Type::Timestamp, Type::Date, Type::Time] {
            if let Ok(value) = Value::parse(&text, ty) {
                prop_assert!(value.ty().is_none_or(|read| read == ty));
            }
        }
    }
}
