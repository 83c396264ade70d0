//! Counting from 1 again: a new epoch, and a record of what that may have destroyed.

use super::*;

#[test]
fn a_reset_at_logon_starts_an_epoch_and_reports_the_unknown_end_of_the_last() {
    let settings = settings("reset: logon");
    let mut script = Script::new(&settings, 1, 1);
    script.hear(&["35=A|34=1|141=Y", "35=8|34=2", "35=8|34=4"]);
    assert_eq!(script.released(), "new:2");
    let first_epoch = script.session.epoch();
    script.connect();
    assert_eq!(script.said(), ["35=A|34=1|108=30|141=Y|98=0"]);
    assert_eq!(script.session.place().outbound, 4, "until the reset is granted");
    script.hear(&["35=A|34=1|141=Y", "35=8|34=2"]);
    assert_eq!(script.released(), "skip:3-3 new:4 skip:5- new:2");
    assert!(script.session.epoch() > first_epoch);
    assert_eq!(script.session.place().outbound, 3);

    script.connect();
    assert_ends(script.hear_last("35=A|34=3"), "its answer did not");
}

#[test]
fn a_subscription_that_was_logged_out_leaves_nothing_to_destroy() {
    for (symbols, expected) in [("[A]", ""), ("[]", "skip:3-")] {
        let settings = settings(&format!("reset: logon, symbols: {symbols}"));
        let mut script = Script::new(&settings, 1, 1);
        script.hear(&["35=A|34=1|141=Y"]);
        assert_ends(script.hear_last("35=5|34=2"), "logged out");
        script.connect();
        script.hear(&["35=A|34=1|141=Y"]);
        assert_eq!(script.released(), expected);
    }
}

#[test]
fn the_counterparty_may_reset_at_logon_or_within_a_connection() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&["35=8|34=3", "35=A|34=1|141=Y", "35=8|34=2"]);
    assert_eq!(script.said(), ["35=A|34=1|108=30|141=Y|98=0"]);
    assert_eq!(script.released(), "3 new:2");
    script.connect();
    script.hear(&["35=A|34=1|141=Y"]);
    assert_eq!(script.said(), ["35=A|34=2|108=30|98=0", "35=A|34=1|108=30|141=Y|98=0", "35=1|34=2|112=2"]);
    assert_eq!(script.released(), "skip:3-");
}

#[test]
fn a_requested_reset_happens_once() {
    let settings = settings("reset: { once: after-the-outage }");
    let mut script = Script::new(&settings, 70, 50);
    assert_eq!(script.said(), ["35=A|34=1|108=30|141=Y|98=0"]);
    script.hear(&["35=A|34=1|141=Y"]);
    script.connect();
    assert_eq!(script.said(), ["35=A|34=3|108=30|98=0"]);
}

#[test]
fn a_scheduled_reset_logs_out_first_and_loses_nothing() {
    let settings = settings("reset: { at: '07:00:20', zone: America/New_York }");
    let mut script = Script::logged_on(&settings);
    script.wait(19).unwrap();
    assert!(script.said().is_empty());
    script.wait(1).unwrap();
    assert_eq!(script.said(), ["35=5|34=3"]);
    script.hear(&["35=8|34=3"]);
    assert_eq!(script.hear_last("35=5|34=4"), Err(End::LoggedOut));
    script.connect();
    // What the counterparty has numbered since its own reset can still be had.
    script.hear(&["35=A|34=2", "35=8|34=1|43=Y"]);
    script.wait(1).unwrap();
    assert_eq!(script.said(), ["35=A|34=1|108=30|98=0", "35=1|34=2|112=2", "35=2|34=3|7=1|16=0"]);
    assert_eq!(script.released(), "3 new:1");
}

#[test]
fn a_scheduled_reset_that_finds_us_away_is_a_possible_loss() {
    for (flag, logon) in [(false, "35=A|34=1|108=30|98=0"), (true, "35=A|34=1|108=30|141=Y|98=0")] {
        let settings = settings(&format!("reset: {{ at: '13:00', flag: {flag} }}"));
        let mut script = Script::logged_on(&settings);
        assert_ends(script.hear_last("35=5|34=3"), "logged out");
        script.now.wall_ns += 7_200_000_000_000;
        script.connect();
        assert_eq!(script.said(), [logon]);
        script.hear(&["35=A|34=1", "35=8|34=2"]);
        assert_eq!(script.released(), "skip:4- new:2");
    }
}

#[test]
fn a_schedule_follows_its_days_and_its_zone() {
    let Fix { reset, .. } = settings("reset: { at: '17:00', zone: America/New_York, on: sunday }");
    let nanoseconds = |time: &str| time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64;
    let mut time_ns = nanoseconds("2027-03-02T00:00Z");
    for expected in ["2027-03-07T22:00Z", "2027-03-14T21:00Z"] {
        time_ns = reset.next_after(time_ns).unwrap();
        assert_eq!(time_ns, nanoseconds(expected));
    }
}
