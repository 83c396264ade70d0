//! The `file` feed: what it sends, with which ids, and what it knows again after a restart.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use feedlog_feeds::{FeedError, Host, Inlet, Item, MemoryPositions, Positions, configured, queue};
use feedlog_model::{Context, MessageId, Pipeline};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
struct Record {
    text: String,
    id: MessageId,
    context: Arc<Context>,
}

/// A folder of files, and the positions that outlast each reading of it.
struct Folder {
    dir: TempDir,
    positions: Arc<dyn Positions>,
    runtime: Runtime,
}

struct Reading<'a> {
    folder: &'a Folder,
    inlet: Inlet,
    cancel: CancellationToken,
    task: JoinHandle<Result<(), FeedError>>,
}

#[cfg(test)]
impl Folder {
    fn new() -> Self {
        let positions = Arc::new(MemoryPositions::default());
        Self { dir: TempDir::with_prefix("in [1]").unwrap(), positions, runtime: Runtime::new().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn append(&self, name: &str, text: &str) {
        File::options().append(true).open(self.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn start(&self, feed: &str, limit: &str) -> Reading<'_> {
        let yaml = format!("limits: {{ message: {limit} }}\nfeeds: {{ f: {{ {feed} }} }}");
        let pipeline = Pipeline::parse(&yaml, self.path("feedlog.yaml")).unwrap();
        let source = configured(&pipeline, &pipeline.feeds["f"]).unwrap().unwrap();
        let (cancel, (outlet, inlet)) = (CancellationToken::new(), queue(1 << 20));
        let mut host = Host::new(&pipeline, cancel.clone());
        host.positions = self.positions.clone();
        let task = self.runtime.spawn(async move { host.run("f", source, outlet).await });
        Reading { folder: self, inlet, cancel, task }
    }

    fn read(&self, feed: &str) -> Vec<Record> {
        self.start(feed, "8MiB").rest().unwrap()
    }

    fn forget(&mut self) {
        self.positions = Arc::new(MemoryPositions::default());
    }
}

#[cfg(test)]
impl Reading<'_> {
    /// Confirms whole chunks until it has `count` records or the feed ends.
    fn take(&self, count: usize) -> Vec<Record> {
        let mut records = Vec::new();
        while records.len() < count {
            let Ok(parcel) = self.inlet.recv_timeout(PATIENCE) else { break };
            let Item::Messages(chunk) = parcel.item else { panic!("a file sends only messages") };
            records.extend(chunk.messages().map(|message| Record {
                text: String::from_utf8_lossy(message.bytes).into(),
                id: message.id,
                context: chunk.context.clone(),
            }));
            self.inlet.confirmer().confirm_through(parcel.ticket);
        }
        records
    }

    fn rest(self) -> Result<Vec<Record>, FeedError> {
        let records = self.take(usize::MAX);
        self.folder.runtime.block_on(self.task).unwrap().map(|()| records)
    }

    fn stop(self) -> Vec<Record> {
        self.cancel.cancel();
        self.rest().unwrap()
    }
}

fn texts(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.text.as_str()).collect()
}

fn ids(records: &[Record]) -> Vec<MessageId> {
    records.iter().map(|record| record.id).collect()
}

fn numbered(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"padding\":\"{:>60}\"}}\n", "")).collect()
}

const CSV: &str = "file: '*.csv', format: csv";
const WATCH: &str = "file: { path: '*.jsonl', watch: true }";

#[test]
fn ids_and_positions_keep_their_stored_form() {
    let folder = Folder::new();
    folder.write("a.csv", "x,y\n\n1,2\n");
    // Worked out with the reference xxHash library.
    let hash = "368460ee1a443fd298856c85271ca399";
    assert_eq!(folder.read(CSV)[0].id.to_string(), format!("020000000000000003{hash}"));
    let name = format!("file/f/{}", folder.path("a.csv").display());
    let stored = folder.runtime.block_on(folder.positions.load(&name)).unwrap().unwrap();
    assert_eq!(String::from_utf8(stored).unwrap(), format!(r#"{{"version":1,"line":3,"hash":"{hash}"}}"#));
}

#[test]
fn every_packing_and_encoding_gives_the_same_records_and_ids() {
    let text = "name,price\r\n\"é\r\n€\",1\r\nb,2";
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let gzip = |bytes: &[u8]| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(bytes).unwrap();
        gzip.finish().unwrap()
    };
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in [("__MACOSX/._a.csv", &b"\0\x05"[..]), ("a.csv", text.as_bytes())] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    let mut folder = Folder::new();
    folder.write("a", text);
    let plain = folder.read("file: a, format: csv");
    assert_eq!(texts(&plain), ["\"é\r\n€\",1", "b,2"]);
    assert_eq!([plain[0].id.line(), plain[1].id.line()], [Some(2), Some(4)]);
    for (bytes, encoding) in [
        (format!("\u{feff}{text}\n").into_bytes(), "utf-8"),
        (encoding_rs::WINDOWS_1252.encode(text).0.into(), "windows-1252"),
        ([gzip(&utf16[..9]), gzip(&utf16[9..])].concat(), "windows-1252"),
        (zstd::encode_all(text.as_bytes(), 1).unwrap(), "utf-8"),
        (zip.finish().unwrap().into_inner(), "utf-8"),
    ] {
        folder.forget();
        folder.write("a", bytes);
        let records = folder.read(&format!("file: {{ path: a, encoding: {encoding} }}, format: csv"));
        assert_eq!((texts(&records), ids(&records)), (texts(&plain), ids(&plain)));
        assert_eq!(records[0].context.csv, plain[0].context.csv);
    }

    folder.write("a", &gzip(numbered(0..100).as_bytes())[..100]);
    let error = folder.start("file: a", "8MiB").rest().unwrap_err().to_string();
    assert!(error.starts_with("cannot read") && error.contains("/a\""), "{error}");
}

#[test]
fn a_source_is_the_files_name_with_the_folders_that_a_wildcard_chose() {
    let folder = Folder::new();
    for name in ["data/MSFT/t.csv", "data/AAPL/t.csv", "data/AAPL/.t.csv", "data/x.csv", "data/a.rejects.csv"]
    {
        folder.write(name, "a\n1\n");
    }
    let records = folder.read("file: { path: [./data/*/*.csv, data/*.csv, data/x.csv] }, format: csv");
    let sources: Vec<_> = records.iter().map(|record| record.context.source.as_str()).collect();
    assert_eq!(sources, ["AAPL/t.csv", "MSFT/t.csv", "x.csv"]);
    assert!(
        folder
            .start("file: '*.jsonl'", "8MiB")
            .rest()
            .unwrap_err()
            .to_string()
            .starts_with("no file matches")
    );
}

#[test]
fn a_file_is_known_by_all_that_was_read_of_it() {
    let folder = Folder::new();
    folder.write("a.csv", "x\n1\n2\n3\n");
    let first = folder.read(CSV);
    assert_eq!(folder.read(CSV).len(), 0);

    folder.append("a.csv", "4\n");
    folder.write("same-header.csv", "x\n1\n9\n");
    assert_eq!(texts(&folder.read(CSV)), ["4", "1", "9"]);

    folder.write("a.csv", "x\n1\n7\n3\n4\n");
    let replaced = folder.read(CSV);
    assert_eq!(texts(&replaced), ["1", "7", "3", "4"]);
    assert_eq!(replaced[0].id, first[0].id);
    assert_ne!(replaced[2].id, first[2].id, "an equal record after a change is another event");

    folder.write("a.csv", "x\n5\n");
    assert_eq!(texts(&folder.read(CSV)), ["5"]);
}

#[test]
fn a_restart_sends_everything_that_was_not_confirmed() {
    let folder = Folder::new();
    let text = numbered(0..20_000);
    folder.write("a.jsonl", &text);
    let reading = folder.start("file: a.jsonl", "8MiB");
    let confirmed = reading.take(3000).len();
    reading.inlet.recv().unwrap();
    drop(reading.inlet);
    assert!(folder.runtime.block_on(reading.task).unwrap().is_err());
    assert_eq!(texts(&folder.read("file: a.jsonl")), text.lines().skip(confirmed).collect::<Vec<_>>());
}

#[test]
fn an_oversize_record_is_refused_alone_and_changes_no_id() {
    let mut folder = Folder::new();
    folder.write("a.jsonl", format!("1\n{}\n2\n{}\n3\n", "x".repeat(5000), "y".repeat(400_000)));
    let records = folder.start("file: a.jsonl", "4KiB").rest().unwrap();
    assert_eq!(texts(&records), ["1", &"x".repeat(1024), "2", &"y".repeat(1024), "3"]);
    let refused: Vec<_> = records.iter().map(|record| record.context.refused.is_some()).collect();
    assert_eq!(refused, [false, true, false, true, false]);
    assert!(records[3].context.refused.as_ref().unwrap().contains("400000 bytes"));
    folder.forget();
    assert_eq!(ids(&folder.read("file: a.jsonl")), ids(&records));
}

#[test]
fn watch_holds_back_an_unfinished_line_and_follows_changes() {
    let folder = Folder::new();
    let reading = folder.start(WATCH, "8MiB");
    folder.write("a.jsonl", "1\n2");
    assert_eq!(texts(&reading.take(1)), ["1"]);
    folder.append("a.jsonl", "2\n3");
    assert_eq!(texts(&reading.take(1)), ["22"]);
    folder.write("broken.jsonl", [0x1f, 0x8b, 8, 0]);
    folder.write("c.jsonl", "4\n");
    assert_eq!(texts(&reading.take(1)), ["4"]);
    folder.write("a.jsonl", "1\n33\n5\n");
    assert_eq!(texts(&reading.take(3)), ["1", "33", "5"]);
    assert_eq!(reading.stop().len(), 0);
}

#[test]
fn a_large_file_is_followed_from_its_end_with_the_ids_of_a_whole_reading() {
    let mut folder = Folder::new();
    folder.write("a.jsonl", format!("\u{feff}{}{{\"half\":", numbered(0..60_000)));
    let reading = folder.start(WATCH, "8MiB");
    assert_eq!(reading.take(60_000).len(), 60_000);
    folder.append("a.jsonl", "1}\n");
    let mut appended = reading.take(1);
    folder.append("a.jsonl", "2\n");
    appended.extend(reading.take(1));
    assert_eq!(texts(&appended), ["{\"half\":1}", "2"]);
    fs::copy(folder.path("a.jsonl"), folder.path("copy")).unwrap();

    let mut in_place = File::options().write(true).open(folder.path("a.jsonl")).unwrap();
    in_place.write_all(numbered(1..60_101).as_bytes()).unwrap();
    assert_eq!(reading.take(1)[0].id.line(), Some(1), "a rewrite that is longer is not an append");
    reading.stop();
    folder.forget();
    assert_eq!(ids(&folder.read("file: copy")[60_000..]), ids(&appended));
}
