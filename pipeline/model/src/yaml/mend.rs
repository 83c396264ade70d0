//! Reads on past a mistake, so that one run reports them all.
//!
//! serde stops at the first. So the document is mended there, with the word that was probably meant or
//! else by leaving the setting out, and read again. What only follows from the mending is not reported.

use serde::de::DeserializeOwned;

use super::{Content, Node};
use crate::Problem;
use crate::problem::suggested;

/// Each costs another reading of the document, and nobody reads a longer list.
const MOST: usize = 100;

#[derive(Default)]
pub(crate) struct Mistakes {
    pub list: Vec<Problem>,
    /// Where a setting was left out.
    holes: Vec<Vec<String>>,
    /// Where a key was put right by a guess.
    guesses: Vec<Vec<String>>,
}

impl Mistakes {
    pub fn add(&mut self, problem: Problem) {
        let causes = |hole: &Vec<String>| {
            let is_near = hole.len() <= 2 || problem.place.starts_with(&hole[..2]);
            let is_named = hole.last().is_some_and(|key| problem.message.contains(&format!("`{key}`")));
            problem.place.starts_with(hole) || is_near && is_named
        };
        if !self.holes.iter().any(causes) && !self.guesses.contains(&problem.place) {
            self.list.push(problem);
        }
    }

    /// Adds a mistake whose setting is left out.
    pub(super) fn add_hole(&mut self, problem: Problem) {
        let place = problem.place.clone();
        self.add(problem);
        self.holes.push(place);
    }
}

impl Node {
    /// `None` where nothing readable is left. The reason is then among the mistakes.
    pub(crate) fn read_mending<T: DeserializeOwned>(&mut self, mistakes: &mut Mistakes) -> Option<T> {
        while mistakes.list.len() < MOST {
            let mut problem = match self.read() {
                Ok(read) => return Some(read),
                Err(problem) => problem,
            };
            problem.line = Some(self.line_of(&problem.place));
            mistakes.add(problem.clone());
            self.mend(&problem, mistakes)?;
        }
        None
    }

    fn mend(&mut self, problem: &Problem, mistakes: &mut Mistakes) -> Option<()> {
        let Problem { place, message, .. } = problem;
        // Taking an element out of a list would renumber the others, so the whole list goes.
        let depth = (0..place.len()).rfind(|&depth| self.entries(&place[..depth]).is_some())?;
        let (parent, key) = (&place[..depth], &place[depth]);
        let entries = self.entries(parent)?;
        let position = entries.iter().position(|(known, _)| known == key)?;
        let is_key = message.starts_with("unknown key");
        let is_taken = |meant: &str| entries.iter().any(|(known, _)| known == meant);
        match (suggested(message).filter(|meant| !is_key || !is_taken(meant)), &mut entries[position]) {
            (Some(meant), (key, _)) if is_key => {
                *key = meant.to_owned();
                mistakes.guesses.push([parent, std::slice::from_ref(key)].concat());
            }
            (Some(meant), (_, Self { content: Content::Scalar { text, .. }, .. })) if text != meant => {
                *text = meant.to_owned();
            }
            _ => {
                entries.remove(position);
                mistakes.holes.push(place[..=depth].to_vec());
            }
        }
        Some(())
    }

    /// The keys and values at `place`, if that is what stands there.
    fn entries(&mut self, place: &[String]) -> Option<&mut Vec<(String, Self)>> {
        match (&mut self.content, place) {
            (Content::Map(entries), []) => Some(entries),
            (Content::Map(entries), [step, rest @ ..]) => {
                entries.iter_mut().find(|(key, _)| key == step)?.1.entries(rest)
            }
            (Content::List(items), [step, rest @ ..]) => {
                items.get_mut(step.parse::<usize>().ok()?)?.entries(rest)
            }
            _ => None,
        }
    }
}
