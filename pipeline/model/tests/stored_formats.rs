//! Ids and headers are permanent: these bytes must mean the same in every release.

use feedlog_model::header::{Decoder, Encoder, HeaderError};
use feedlog_model::id::hash_parts;
use feedlog_model::{Context, CsvLayout, MessageId, Origin};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const VERSION_1: &str = "01 01110100000000000000070000000000000009 02080000000000000005 030168 060400000001";

#[test]
fn a_version_1_header_opens_and_unknown_fields_are_skipped() {
    let mut header = hex::decode(VERSION_1.replace(' ', "")).unwrap();
    let context = Context { feed: "f".into(), host: "h".into(), leg: 1, ..Context::default() };
    assert_eq!(Encoder::new(&context).encode(MessageId::minted(7, 9), 5), header);
    header.extend([200, 2, 0xff, 0xff]);
    assert_eq!(Decoder::new("f").decode(&header), Ok((MessageId::minted(7, 9), 5, &context.into())));
    header[0] = 2;
    assert_eq!(Decoder::new("f").decode(&header), Err(HeaderError::Newer(2)));
}

#[test]
fn every_field_of_a_version_1_header_keeps_its_tag() {
    let csv = CsvLayout {
        names: vec!["a".into(), "b".into()],
        delimiter: b';',
        trim: true,
        decimal_comma: Some(true),
    };
    let plain = Context { feed: "f".into(), ..Context::default() };
    let backfill = Origin::Backfill { table: "t".into(), key: vec!["k".into(), "l".into()] };
    let cases = [
        ("040173 050400000002", Context { source: "s".into(), subflow: 2, ..plain.clone() }),
        ("0700 0a033b0201 0b0161 0b0162", Context { origin: Origin::Load, csv: Some(csv), ..plain.clone() }),
        ("080174 09016b 09016c 0c0172", Context { origin: backfill, refused: Some("r".into()), ..plain }),
    ];
    for (fields, context) in cases {
        let start = VERSION_1.split(' ').take(3);
        let header = hex::decode(start.chain(fields.split(' ')).collect::<String>()).unwrap();
        assert_eq!(Decoder::new("f").decode(&header), Ok((MessageId::minted(7, 9), 5, &context.into())));
    }
}

/// The hashes were worked out with the reference implementation of XXH3.
#[test]
fn each_kind_of_id_keeps_its_bytes() {
    let request = hash_parts(&[b"feed", b"key", b"body"]);
    for (id, bytes) in [
        (MessageId::minted(7, 9), "01 0000000000000007 0000000000000009"),
        (MessageId::file(7, 9), "02 0000000000000007 00000000000000000000000000000009"),
        (MessageId::request(request, 9), "03 e592daba2d88e2b556101028c5c5ad96 0000000000000009"),
        (MessageId::session(5, 7, 9), "04 0000000000000005 0000000000000007 0000000000000009"),
        (MessageId::topic("orders", 7, 9), "05 a88ccdc9fa4974fb 00000007 0000000000000009"),
    ] {
        assert_eq!(id.to_string(), bytes.replace(' ', ""));
    }
}

#[test]
fn ids_sort_in_arrival_order() {
    assert!(MessageId::minted(1, 255) < MessageId::minted(1, 256));
    assert!(MessageId::file(255, u128::MAX) < MessageId::file(256, 0));
    assert!(MessageId::topic("t", 0, 255) < MessageId::topic("t", 0, 256));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_header_gives_back_what_went_in(
        source in ".{0,200}", names in prop::collection::vec(".{0,9}", 0..5), subflow: u32, received: i64,
        decimal_comma: Option<bool>, refused: Option<String>, cut in 0..300usize,
    ) {
        let origin = Origin::Backfill { table: "t".into(), key: names.clone() };
        let csv = Some(CsvLayout { names, delimiter: b';', trim: true, decimal_comma });
        let context = Context { feed: "f".into(), source, subflow, origin, csv, refused, ..Context::default() };
        let id = MessageId::request(3, 4);
        let header = Encoder::new(&context).encode(id, received).to_vec();
        let mut decoder = Decoder::new("f");
        let context = context.into();
        prop_assert_eq!(decoder.decode(&header), Ok((id, received, &context)));
        if cut < header.len() {
            prop_assert_ne!(decoder.decode(&header[..cut]), Ok((id, received, &context)));
        }
    }
}
