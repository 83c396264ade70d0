//! The built binaries against real servers.
