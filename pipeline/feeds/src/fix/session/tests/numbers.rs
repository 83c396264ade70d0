//! Gaps, resends and gap-fills, in both directions.

use super::*;

#[test]
fn a_logon_that_is_too_high_is_finished_before_the_gap_is_asked_for() {
    let settings = settings("");
    let mut script = Script::new(&settings, 5, 9);
    script.hear(&["35=A|34=8"]);
    assert_eq!(script.said(), ["35=A|34=9|108=30|98=0", "35=1|34=10|112=10", "35=2|34=11|7=5|16=0"]);
    script.hear(&["35=0|34=9", "35=8|34=10", "35=8|34=5|43=Y", "35=8|34=6|43=Y"]);
    assert!(!script.session.is_whole());
    script.hear(&["35=8|34=7|43=Y", "35=4|34=8|43=Y|123=Y|36=10", "35=8|34=10|43=Y"]);
    assert_eq!((script.released().as_str(), script.said().len()), ("5 6 7 10", 0));
    assert!(script.session.is_whole());
}

#[test]
fn a_number_that_is_too_low_ends_the_session_unless_it_is_a_possible_duplicate() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&["35=8|34=3", "35=8|34=3|43=Y"]);
    assert_ends(script.hear_last("35=8|34=3"), "too low, expecting 4 but received 3");
    assert_eq!(script.said(), ["35=5|34=3|58=MsgSeqNum too low, expecting 4 but received 3"]);
    script.connect();
    assert_ends(script.hear_last("35=A|34=1"), "set `fix.reset`");
    assert_eq!(script.released(), "3");
}

#[test]
fn a_gap_fill_that_overshoots_skips_only_what_never_came() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&["35=X|34=6", "35=0|34=7", "35=X|34=9", "35=4|34=3|43=Y|123=Y|36=12", "35=X|34=12"]);
    assert_eq!(script.released(), "skip:3-5 6 skip:8-8 9 skip:10-11 12");
    assert_eq!(script.said(), ["35=2|34=3|7=3|16=0"]);
}

#[test]
fn a_late_gap_fill_is_ignored_and_what_it_hid_is_asked_for() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&["35=X|34=4", "35=X|34=3|43=Y", "35=4|34=4|43=Y|123=Y|36=7", "35=X|34=7"]);
    assert_eq!(script.said(), ["35=2|34=3|7=3|16=0", "35=2|34=4|7=5|16=0"]);
    script.hear(&["35=4|34=5|43=Y|123=Y|36=7"]);
    assert_eq!(script.released(), "3 4 skip:5-6 7");
}

#[test]
fn a_resend_request_is_answered_while_our_own_gap_is_open() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&["35=2|34=5|7=2|16=0"]);
    assert_eq!(script.said(), ["35=4|34=2|43=Y|123=Y|36=3", "35=2|34=3|7=3|16=0"]);
    script.hear(&["35=8|34=3|43=Y", "35=8|34=4|43=Y", "35=2|34=6|7=1|16=1", "35=2|34=7|7=50|16=0"]);
    assert_eq!(script.said(), ["35=4|34=1|43=Y|123=Y|36=2"]);
    assert_eq!((script.released().as_str(), script.session.is_whole()), ("3 4", true));
}

#[test]
fn our_gap_fill_does_not_skip_the_subscription() {
    let settings = settings("symbols: A");
    let mut script = Script::new(&settings, 1, 1000);
    script.hear(&["35=A|34=1"]);
    script.said();
    script.hear(&["35=2|34=2|7=7|16=0"]);
    let request = "35=V|34=1001|43=Y|264=0|263=1|265=1|267=1|269=2|146=1|55=A";
    let fills = ["35=4|34=7|43=Y|123=Y|36=1001", "35=4|34=1002|43=Y|123=Y|36=1003"];
    assert_eq!(script.said(), [fills[0], request, fills[1], "35=1|34=1003|112=1003"]);
}

#[test]
fn a_gap_that_does_not_move_is_asked_for_again_and_outlives_the_connection() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    for number in 4..7 {
        script.hear(&[&format!("35=X|34={number}")]);
        assert_eq!(script.said(), [format!("35=2|34={}|7=3|16=0", number - 1)]);
        match number {
            6 => assert_ends(script.wait(30), "message 3 was neither resent nor gap-filled"),
            _ => script.wait(30).unwrap(),
        }
    }
    script.connect();
    script.hear(&["35=A|34=7", "35=4|34=3|43=Y|123=Y|36=8"]);
    assert_eq!(script.released(), "skip:3-3 4 5 6");
}

#[test]
fn a_sequence_reset_may_move_only_forwards() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&[
        "35=4|34=0|36=9",
        "35=4|34=1|36=9",
        "35=4|34=1|36=8",
        "35=4|34=9|123=Y|36=9",
        "35=X|34=10",
    ]);
    assert_eq!(script.released(), "skip:3-8 10");
    assert_eq!(script.said(), ["35=3|34=3|45=1|371=36|373=5", "35=3|34=4|45=9|371=36|373=5"]);
}

#[test]
fn a_message_of_another_session_is_not_taken() {
    let settings = settings("");
    for (text, words) in [
        ("8=FIX.4.2|35=X|34=3|49=THEM|56=US|", "received FIX.4.2 from"),
        ("8=FIX.4.4|35=X|34=3|49=OTHER|56=US|", "from \"OTHER\""),
        ("8=FIX.4.4|35=X|49=THEM|56=US|", "without a MsgSeqNum"),
    ] {
        let mut script = Script::logged_on(&settings);
        assert_ends(script.hear_raw(text), words);
        assert!(script.said()[0].starts_with("35=5|") && script.released.is_empty());
    }
    assert_ends(Script::new(&settings, 1, 1).hear_last("35=X|34=1"), "not a Logon");
}

#[test]
fn the_outbound_setting_raises_the_number_once() {
    let settings = settings("outbound: 812");
    let raised = Place::resume(None, &settings, NOON_NS);
    let after_a_reset = Place::resume(Some(Place { outbound: 3, ..raised.clone() }), &settings, NOON_NS);
    assert_eq!((raised.outbound, after_a_reset.outbound), (812, 3));
}
