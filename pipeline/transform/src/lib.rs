//! Messages to rows: decoders, columns, expressions and users' steps.
