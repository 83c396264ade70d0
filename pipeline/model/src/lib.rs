//! The pipeline file's types, the envelope, framing and paths.
