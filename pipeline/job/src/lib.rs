//! Feeds to files in one process.
