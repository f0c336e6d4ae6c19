//! Requests and replies over a connection.
