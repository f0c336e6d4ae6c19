//! This machine's processes, tools and cache.
