//! FIX log files, with either delimiter and whatever a logger put between the messages.

use feedlog_model::fix;

use crate::Folder;

fn message(number: usize) -> String {
    let body = format!("35=X\x0134={number}\x0158=two\nlines\x01268=2\x01270={number}.5\x01270=0.1\x01");
    let summed = format!("8=FIX.4.4\x019={}\x01{body}", body.len());
    format!("{summed}10={:03}\x01", fix::checksum(summed.as_bytes()))
}

#[test]
fn every_message_is_read_and_a_garbled_one_is_rejected_alone() {
    const MESSAGES: usize = 5000;
    let garbled = |number| message(number).replace("270=7.5", "270=8.5");
    let wire: String = (1..=MESSAGES).map(garbled).collect();
    let log: String =
        (1..=MESSAGES).map(|n| format!("10:00:00 in: {}\r\n", garbled(n).replace('\x01', "|"))).collect();
    let rows = (1..=MESSAGES).filter(|n| *n != 7).map(|n| format!("{n},{n}.5\n{n},0.1\n"));
    let expected = format!("n,price\n{}", rows.collect::<String>());
    for text in [wire, log] {
        let folder = Folder::with(&[("session.log", &text)]);
        let job = folder.job(
            "feeds: { f: { file: session.log, format: fix } }
tables: { t: { feed: f, each: 268, columns: { n: { from: $.34 }, price: { from: 270, type: decimal } }, file: out.csv } }",
        );
        let rejected = job.run().unwrap().first_rejected;
        assert!(matches!(&rejected[..], [only] if format!("{only:?}").contains("CheckSum")), "{rejected:?}");
        assert!(folder.read("out.csv") == expected);
    }
}
