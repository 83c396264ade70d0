//! The session's rules, against a scripted counterparty and a clock that moves only when told to.

mod numbers;
mod resets;
mod upkeep;

use feedlog_model::Pipeline;
use feedlog_model::fix;

use super::*;

/// Monday 2027-01-04, 12:00 UTC.
const NOON_NS: i64 = 1_799_064_000_000_000_000;

fn settings(extra: &str) -> Fix {
    let yaml = format!("feeds: {{ f: {{ fix: {{ connect: 9, sender: US, target: THEM, {extra} }} }} }}");
    Pipeline::parse(&yaml, "test.yaml").unwrap().feeds["f"].fix.clone().unwrap()
}

struct Script<'a> {
    session: Session<'a>,
    now: Now,
    released: Vec<String>,
}

fn note(released: &mut Vec<String>) -> impl FnMut(Output<'_>) {
    |output| {
        released.push(match output {
            Output::Message((NOON_NS, number), _) => number.to_string(),
            Output::Message((_, number), _) => format!("new:{number}"),
            Output::Skipped(Skipped { first, last: Some(last), .. }) => format!("skip:{first}-{last}"),
            Output::Skipped(Skipped { first, last: None, .. }) => format!("skip:{first}-"),
        });
    }
}

impl<'a> Script<'a> {
    /// A session with these next numbers, whose Logon is unanswered.
    fn new(settings: &'a Fix, inbound: u64, outbound: u64) -> Self {
        let now = Now { wall_ns: NOON_NS, steady: Instant::now() };
        let place = Place { inbound, outbound, ..Place::resume(None, settings, NOON_NS) };
        let mut script = Self { session: Session::new(settings, place, now), now, released: Vec::new() };
        script.connect();
        script
    }

    /// A drop copy in which each side's next number is 3.
    fn logged_on(settings: &'a Fix) -> Self {
        let mut script = Self::new(settings, 1, 1);
        script.hear(&["35=A|34=1", "35=0|34=2"]);
        assert_eq!(script.said(), ["35=A|34=1|108=30|98=0", "35=1|34=2|112=2"]);
        script
    }

    fn connect(&mut self) {
        self.session.log_on(self.now, &mut note(&mut self.released));
    }

    fn hear_raw(&mut self, text: &str) -> Result<(), End> {
        let bytes = text.replace('|', "\x01");
        self.session.receive(Whole::Message(bytes.as_bytes()), self.now, &mut note(&mut self.released))
    }

    fn hear_last(&mut self, fields: &str) -> Result<(), End> {
        let version = self.session.settings.version.begin_string();
        self.hear_raw(&format!("8={version}|9=0|49=THEM|56=US|{fields}|10=000|"))
    }

    fn hear(&mut self, messages: &[&str]) {
        messages.iter().for_each(|fields| self.hear_last(fields).unwrap());
    }

    fn wait(&mut self, seconds: u64) -> Result<(), End> {
        self.now.steady += Duration::from_secs(seconds);
        self.now.wall_ns += seconds.cast_signed() * 1_000_000_000;
        self.session.tick(self.now)
    }

    /// Our messages, without the fields that are always the same or hold a time.
    fn said(&mut self) -> Vec<String> {
        let text = self.session.speak(self.now);
        let mut said = Vec::new();
        let done = fix::Framer::new(1000).frame(text.as_bytes(), true, |frame, flaw| {
            assert_eq!(flaw, None);
            let fields = text[frame.range].split_terminator('\x01');
            let dull = |field: &&str| {
                ["8=", "9=", "10=", "49=US", "56=THEM", "52=2027", "122=2027", "262="]
                    .iter()
                    .any(|dull| field.starts_with(dull))
            };
            said.push(fields.filter(|field| !dull(field)).collect::<Vec<_>>().join("|"));
        });
        assert_eq!(done, text.len());
        said
    }

    fn released(&mut self) -> String {
        std::mem::take(&mut self.released).join(" ")
    }
}

#[track_caller]
fn assert_ends(ended: Result<(), End>, words: &str) {
    let Err(End::Refused(cause) | End::Broken(cause)) = &ended else { panic!("{ended:?}") };
    assert!(cause.contains(words), "{cause}");
}
