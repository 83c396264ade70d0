//! Settings that would be unsafe or senseless are refused before anything runs.

use feedlog_model::Pipeline;

fn problem(feed: &str) -> Option<String> {
    Pipeline::parse(&format!("feeds:\n  f: {{ {feed} }}"), "p.yaml")
        .err()
        .map(|problems| problems.to_string())
}

#[test]
fn a_listener_beyond_loopback_needs_a_token_or_a_waiver() {
    for kind in ["http", "tcp"] {
        for open in ["0.0.0.0:1", "[::]:1", "example.test:1"] {
            assert!(problem(&format!("{kind}: {{ listen: '{open}' }}")).unwrap().contains("auth: none"));
        }
        for safe in
            ["1", "':1'", "'[::1]:1'", "'localhost:1'", "'0.0.0.0:1', token: t", "'0.0.0.0:1', auth: none"]
        {
            assert_eq!(problem(&format!("{kind}: {{ listen: {safe} }}")), None);
        }
    }
}

#[test]
fn a_mistake_names_its_place_and_no_secret() {
    for (feed, place) in [
        ("websocket: 'http://h/?key=hunter2'", "feeds.f.websocket.url"),
        (r#"websocket: { url: 'ws://h', headers: { A: "hunter2\r\nB: 1" } }"#, "feeds.f.websocket.headers"),
        ("websocket: { url: 'ws://h', ack: x }", "`position`"),
        ("websocket: { url: 'ws://h', connections: 2 }", "feeds.f.websocket.connections"),
        ("websocket: { url: 'ws://h', symbols: A }", "feeds.f.websocket.symbols"),
        ("http: { token: '' }", "feeds.f.http.token"),
        ("http: {}, legs: 2", "feeds.f.legs"),
        ("http: {}, tcp: { listen: 1 }", "`http` and `tcp`"),
        ("poll: { url: 'http://h/?key=hunter2', every: 1s, cursor: next }", "feeds.f.poll.cursor"),
    ] {
        let problem = problem(feed).unwrap();
        assert!(problem.contains(place) && !problem.contains("hunter2"), "{problem}");
    }
}
