//! Logons, heartbeats, subscriptions and logouts.

use super::*;

#[test]
fn each_logon_has_the_credentials_and_is_followed_by_the_subscriptions() {
    let settings = settings(
        "version: FIXT.1.1, heartbeat: 5s, logon: { 553: me, 554: pw }, header: { 57: MD }, \
         symbols: [A, B], entries: [bid, offer], depth: 1, request: { 265: 0 }",
    );
    let mut script = Script::new(&settings, 1, 1);
    for (ours, theirs) in [(1, 1), (5, 2)] {
        script.hear(&[&format!("35=A|34={theirs}")]);
        let request = |number: u64, symbol| {
            format!("35=V|34={number}|57=MD|264=1|263=1|265=0|267=2|269=0|269=1|146=1|55={symbol}")
        };
        let logon = format!("35=A|34={ours}|57=MD|108=5|98=0|1137=9|553=me|554=pw");
        assert_eq!(script.said()[..3], [logon, request(ours + 1, "A"), request(ours + 2, "B")]);
        script.connect();
    }
}

#[test]
fn silence_is_tested_after_1_2_intervals_and_given_up_after_2_4() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    let mut said = Vec::new();
    for second in 1..72 {
        script.wait(1).unwrap();
        said.extend(script.said().into_iter().map(|message| format!("{second}: {message}")));
    }
    assert_eq!(said, ["30: 35=0|34=3", "36: 35=1|34=4|112=4", "66: 35=0|34=5"]);
    assert_ends(script.wait(1), "nothing came for 72s");
}

#[test]
fn a_test_request_is_answered_with_its_id() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    script.hear(&["35=1|34=3|112=there?"]);
    assert_eq!(script.said(), ["35=0|34=3|112=there?"]);
}

#[test]
fn a_refused_logon_gives_its_reason_without_the_credentials() {
    let settings = settings("logon: { 553: hunter, 554: hunter22 }");
    let mut script = Script::new(&settings, 1, 1);
    let refused = script.hear_last("35=5|34=1|58=hunter22 is wrong\x1b[2J|1409=5");
    let cause = r#"the counterparty refused the logon: "<secret> is wrong\u{1b}[2J", 1409=5"#;
    assert_eq!(refused, Err(End::Refused(cause.into())));
    script.connect();
    assert_ends(script.wait(11), "the Logon was not answered");
}

#[test]
fn a_refused_symbol_is_named_and_asked_for_again_while_the_others_flow() {
    let settings = settings("symbols: [A, B]");
    for refusal in ["35=Y|34=2|262=1799064000000-3", "35=j|34=2|45=3", "35=3|34=2|45=3"] {
        let mut script = Script::new(&settings, 1, 1);
        script.hear(&["35=A|34=1", &format!("{refusal}|58=unknown"), "35=0|34=3", "35=X|34=4"]);
        let expected = "the counterparty refused the subscription to B: \"unknown\"";
        assert_eq!((script.session.refusal().as_deref(), script.session.is_whole()), (Some(expected), false));
        assert!(script.released().ends_with('4'));
        script.said();
        script.wait(30).unwrap();
        assert_eq!(script.said(), ["35=V|34=5|264=0|263=1|265=1|267=1|269=2|146=1|55=B", "35=1|34=6|112=6"]);
        script.hear(&["35=0|34=5"]);
        assert!(script.session.is_whole());
    }
}

#[test]
fn a_logout_is_answered_and_ours_is_not_waited_for_long() {
    let settings = settings("");
    let mut script = Script::logged_on(&settings);
    assert_ends(script.hear_last("35=5|34=3|58=closing"), "logged out: \"closing\"");
    assert_eq!(script.said(), ["35=5|34=3"]);

    let mut script = Script::logged_on(&settings);
    script.session.log_out(script.now).unwrap();
    assert_eq!((script.wait(1), script.wait(2)), (Ok(()), Err(End::LoggedOut)));
}
