//! The proxy between a consumer and its cluster.
