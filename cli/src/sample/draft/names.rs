//! Names for columns and tables, in lower case with underscores, and what a name suggests about a column.

/// The letters that Binance and Bybit use.
const LETTERS: &str = "s symbol, p price, q size, T time, E event_time, U first_update_id, u update_id";
const FIX_TAGS: &str = "1 account, 6 average_price, 11 client_order_id, 14 filled_size, 15 currency, 17 exec_id, \
    31 last_price, 32 last_size, 34 message_number, 35 message_type, 37 order_id, 38 order_size, 39 order_status, \
    40 order_type, 41 original_order_id, 44 price, 48 security_id, 49 sender, 52 sending_time, 54 side, 55 symbol, \
    56 target, 58 text, 59 time_in_force, 60 transact_time, 75 trade_date, 83 report_number, 150 exec_type, \
    151 open_size, 207 exchange, 262 request_id, 269 entry_type, 270 price, 271 size, 272 entry_date, \
    273 entry_time, 278 entry_id, 279 action, 1003 trade_id";
/// FIX defines these as strings or characters, however much a sample's look like numbers.
const FIX_TEXTS: [u32; 21] =
    [1, 11, 17, 35, 37, 39, 40, 41, 48, 49, 54, 55, 56, 58, 59, 150, 207, 262, 269, 278, 279];
const FIX_TYPES: &str =
    "8 executions, D orders, F cancels, G replacements, W snapshots, X updates, AE trades";
/// Leaves room for a suffix within what a database takes.
const LONGEST: usize = 40;

fn look_up(list: &'static str, key: &str) -> Option<String> {
    list.split(", ").find_map(|pair| pair.strip_prefix(key)?.strip_prefix(' ')).map(str::to_owned)
}

pub fn last_step(path: &str) -> &str {
    let start = path.rmatch_indices('.').find(|(at, _)| !path[..*at].ends_with('\\'));
    &path[start.map_or(0, |(at, _)| at + 1)..]
}

/// `Adj Close` and `adjClose` are both `adj_close`.
pub fn snake(text: &str) -> String {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in text.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").chars().take(LONGEST).collect()
}

pub fn json_column(path: &str) -> String {
    look_up(LETTERS, last_step(path)).unwrap_or_else(|| column(last_step(path)))
}

pub fn fix_column(tag: &str) -> String {
    look_up(FIX_TAGS, tag).unwrap_or_else(|| format!("tag_{tag}"))
}

pub fn is_fix_text(tag: &str) -> bool {
    tag.parse().is_ok_and(|tag| FIX_TEXTS.contains(&tag))
}

pub fn column(field: &str) -> String {
    match snake(field) {
        name if name.starts_with(char::is_alphabetic) => name,
        name => format!("column_{name}"),
    }
}

pub fn fix_table(message_type: &str) -> String {
    look_up(FIX_TYPES, message_type).unwrap_or_else(|| table(&format!("type_{message_type}")))
}

/// A feed's or a table's name, from what stands before the first dot of a label or of a file's name.
pub fn table(label: &str) -> String {
    let name = snake(&label.split('.').next().unwrap_or_default().replace(|c: char| !c.is_ascii(), " "));
    let fits = name.starts_with(char::is_alphabetic) && !name.starts_with("feedlog_");
    if fits { name } else { snake(&format!("data {name}")) }
}

/// `name`, or `name_2` and so on if it is taken.
pub fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut numbered = (2..).map(|number| format!("{name}_{number}"));
    if is_taken(name) { numbered.find(|name| !is_taken(name)).unwrap_or_default() } else { name.to_owned() }
}

/// Whether one of the name's words is in a list with spaces between.
pub fn has_word(name: &str, words: &str) -> bool {
    name.split('_').any(|word| words.split(' ').any(|known| known == word))
}
