//! Every kind of file means the same however an editor saved it.

use crate::kit::{BROKEN, Kit, SMALL};

fn encodings(text: &str) -> [Vec<u8>; 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let (old_mac, padded) = (text.replace('\n', "\r"), format!("{text}\n \n"));
    let (little, big) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
    [windows.into(), little, big, old_mac.into(), padded.into(), text.trim_end().into()]
}

#[test]
fn scenarios_expectations_histories_and_results_give_the_clean_files_result() {
    let kit = Kit::new();
    kit.write("a.yaml", format!("# 注释\n---\n{}...\n", SMALL.replace("small", "订单")));
    kit.run(&format!("run a.yaml {BROKEN} --write-expect known.yaml --out clean")).exits(1);
    let judged =
        || ["name", "verdict", "clauses", "fates"].map(|it| kit.result("订单")[it].clone());
    for (file, command, code) in [
        ("a.yaml", &*format!("run a.yaml {BROKEN}"), 1),
        ("clean/histories/订单.jsonl", "check clean/histories/订单.jsonl", 1),
        ("known.yaml", "check clean/histories/订单.jsonl --expect known.yaml", 0),
        ("clean/results.json", "merge clean", 1),
    ] {
        kit.run(command).exits(code);
        let (clean, text) = (judged(), kit.read(file));
        for saved in encodings(&text) {
            kit.write(file, saved).run(command).exits(code);
            assert_eq!(judged(), clean, "{file}");
        }
        kit.write(file, text);
    }
}
