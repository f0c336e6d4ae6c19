//! The model name server and broker.
