//! The library as its callers use it: a pipeline file and messages in, rows out.

mod csv;
mod decimals;
mod expressions;
mod fix;
mod fuzz;
mod harness;
mod json;
mod mistakes;
mod recordings;
mod sequences;
mod steps;
mod values;
