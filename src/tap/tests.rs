//! The tap against a scripted server.
