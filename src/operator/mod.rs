//! The client that sets a cluster up, produces, and reads what is left.
