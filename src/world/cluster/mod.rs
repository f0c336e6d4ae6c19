//! Name servers and brokers to run against.
