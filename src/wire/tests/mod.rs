//! The codec's properties, and its reading of what real peers write.

mod captured;
mod dialects;
mod properties;
