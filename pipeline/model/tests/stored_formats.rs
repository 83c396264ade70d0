//! Ids and headers are permanent: these bytes must mean the same in every release.

use feedlog_model::header::{Decoder, Encoder, HeaderError};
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
