#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hotfire_fuzz::foreign_files(data));
