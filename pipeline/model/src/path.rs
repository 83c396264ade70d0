//! Paths to a field of a message, such as `data.p`, `1.0`, `^.symbol` or `data.*.bids`.

use std::str::FromStr;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Path {
    pub start: Start,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Start {
    /// This many elements above the current one: one for each leading `^.`.
    Element { up: usize },
    /// `$.`: the whole message.
    Message,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Step {
    /// An object's field. A name that is a number is also that position in an array.
    Field { name: String, position: Option<usize> },
    /// `*`: every element.
    Every,
}

impl FromStr for Path {
    type Err = String;

    /// `\.` is a dot inside a name. `$` and `^` alone are the message and the parent, and `.` the element.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut path = Self { start: Start::Element { up: 0 }, steps: Vec::new() };
        if text == "." {
            return Ok(path);
        }
        let mut parts = text.split('.');
        while let Some(part) = parts.next() {
            match (part, &mut path.start) {
                ("", _) => return Err(format!("the path `{text}` has an empty step")),
                ("$", Start::Element { up: 0 }) if path.steps.is_empty() => path.start = Start::Message,
                ("^", Start::Element { up }) if path.steps.is_empty() => *up += 1,
                ("*", _) => path.steps.push(Step::Every),
                _ => {
                    let mut name = part.to_owned();
                    while name.ends_with('\\')
                        && let Some(more) = parts.next()
                    {
                        name.pop();
                        name.extend([".", more]);
                    }
                    path.steps.push(Step::Field { position: name.parse().ok(), name });
                }
            }
        }
        Ok(path)
    }
}
