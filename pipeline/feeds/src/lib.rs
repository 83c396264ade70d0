//! Sources, as chunks of messages, told what is durable.
