//! Decimals against `bigdecimal`'s own arithmetic, on both sides of the machine-integer limit.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use feedlog_transform::{Decimal, Reason, Rounding};
use proptest::prelude::*;

use crate::harness::seeded;

fn both(text: &str) -> (Decimal, BigDecimal) {
    (text.parse().expect(text), BigDecimal::from_str(text).expect(text))
}

fn big(number: &Decimal) -> BigDecimal {
    both(&number.to_string()).1
}

fn number() -> impl Strategy<Value = String> {
    prop_oneof![
        "-?[0-9]{1,3}(\\.[05]{1,3})?",
        "-?[0-9]{1,22}(\\.[0-9]{1,22})?(e-?[0-9]{1,2})?",
        "-?17014118346046923173168730371588410572[6-9]",
    ]
}

#[test]
fn long_and_tiny_numbers_come_back_exact() {
    for (text, plain) in [
        ("0.12379999458789825", "0.12379999458789825"),
        ("1e-18", "0.000000000000000001"),
        ("123456789012345678901234567890.123456789012", "123456789012345678901234567890.123456789012"),
        ("-1.50E+3", "-1500"),
        ("-.50", "-0.50"),
        ("+7.", "7"),
    ] {
        assert_eq!(text.parse::<Decimal>().unwrap().to_string(), plain);
    }
}

#[test]
fn huge_numbers_are_refused_without_being_built() {
    for text in ["1e999999999", "1e-99999999999999999999", "1e1000", &"9".repeat(1_000_000)] {
        assert_eq!(text.parse::<Decimal>().unwrap_err().reason(), Reason::OutOfRange);
    }
    let (large, small) = (both("1e999").0, both("1e-999").0);
    assert!(large.mul(&large).is_err() && small.mul(&small).is_err());
    assert!(Decimal::from_be_bytes(&[1], i32::MIN).is_err());
    for text in ["", ".", "-", "1e", "1.2.3", "--1", "0x10", "1_000", "١"] {
        assert_eq!(text.parse::<Decimal>().unwrap_err().reason(), Reason::BadValue, "{text}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn arithmetic_is_exact(left in number(), right in number()) {
        let ((a, big_a), (b, big_b)) = (both(&left), both(&right));
        prop_assert_eq!(big(&a), big_a.clone());
        prop_assert_eq!(big(&a.add(&b).unwrap()), &big_a + &big_b);
        prop_assert_eq!(big(&a.sub(&b).unwrap()), &big_a - &big_b);
        prop_assert_eq!(big(&a.mul(&b).unwrap()), &big_a * &big_b);
        prop_assert_eq!(a.cmp(&b), big_a.cmp(&big_b));
        if !big_b.is_zero() {
            prop_assert_eq!(big(&a.rem(&b).unwrap()), &big_a % &big_b);
        }
    }

    #[test]
    fn a_quotient_is_the_nearest_and_even_on_a_tie(left in number(), right in number(), scale in 0u32..20) {
        let ((a, big_a), (b, big_b)) = (both(&left), both(&right));
        prop_assume!(!big_b.is_zero());
        let quotient = a.div(&b, scale).unwrap();
        let twice_the_error = (big(&quotient) * &big_b - big_a).abs() * BigDecimal::from(2);
        let last_digit = big_b.abs() * BigDecimal::new(1.into(), scale.into());
        prop_assert_eq!(quotient.scale(), scale);
        prop_assert!(twice_the_error <= last_digit);
        prop_assert!(twice_the_error < last_digit || quotient.to_string().ends_with(['0', '2', '4', '6', '8']));
    }

    #[test]
    fn rounding_and_rescaling_agree(text in number(), places in -3i32..25) {
        let (number, reference) = both(&text);
        for (ours, theirs) in [
            (Rounding::HalfEven, RoundingMode::HalfEven),
            (Rounding::HalfUp, RoundingMode::HalfUp),
            (Rounding::Down, RoundingMode::Down),
            (Rounding::Floor, RoundingMode::Floor),
            (Rounding::Ceiling, RoundingMode::Ceiling),
        ] {
            prop_assert_eq!(big(&number.round(places, ours).unwrap()), reference.with_scale_round(places.into(), theirs));
        }
        let scale = places.unsigned_abs();
        let rescaled = Some(reference.with_scale(scale.into())).filter(|rescaled| *rescaled == reference);
        let digits = rescaled.and_then(|rescaled| i128::try_from(rescaled.into_bigint_and_scale().0).ok());
        prop_assert_eq!(number.unscaled_at(scale), digits);
        prop_assert_eq!(number.normalized().to_string(), reference.normalized().to_plain_string());
    }

    #[test]
    fn the_database_form_is_the_shortest_and_reads_back(text in number()) {
        let (number, reference) = both(&text);
        let mut bytes = Vec::new();
        number.write_be_bytes(&mut bytes);
        let digits = reference.with_scale(number.scale().into()).into_bigint_and_scale().0;
        prop_assert_eq!(&bytes, &digits.to_signed_bytes_be());
        let read = Decimal::from_be_bytes(&bytes, number.scale() as i32).unwrap();
        prop_assert_eq!(read.to_string(), number.to_string());
    }
}
