//! Characters that input methods and pasting bring in, and that eyes take for others or miss.

/// From the full-width forms down to the ASCII characters that they copy.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;

/// Whether `c` shows as nothing, or as a space though it is none.
pub fn is_invisible(c: char) -> bool {
    let has_no_glyph = matches!(
        c,
        '\u{ad}'
            | '\u{34f}'
            | '\u{61c}'
            | '\u{115f}'..='\u{1160}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}'
            | '\u{2800}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}'
            | '\u{ffa0}'
            | '\u{e0000}'..='\u{e0fff}'
    );
    has_no_glyph || c.is_control() || c.is_whitespace() && c != ' '
}

/// The ASCII character that `c` is taken for, or `c` itself.
pub fn resembles(c: char) -> char {
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - FULL_WIDTH_OFFSET).unwrap_or(c),
        '“' | '”' | '„' | '″' | '«' | '»' | '「' | '」' | '『' | '』' => '"',
        '‘' | '’' | '‚' | '′' | '´' => '\'',
        '¦' | '‖' | '∣' | '∥' | '│' | '丨' | 'ǀ' | '￨' => '|',
        '∗' | '✱' | '﹡' | '×' => '*',
        '‐'..='―' | '−' => '-',
        '、' | '﹐' | '､' => ',',
        '∶' | '﹕' => ':',
        '。' | '…' => '.',
        '【' => '[',
        '】' => ']',
        '≥' => '>',
        '≤' => '<',
        '≠' => '=',
        _ => c,
    }
}

/// `c` in words that tell it from the character that it is taken for.
pub fn describe(c: char) -> String {
    let (code, usual) = (format!("U+{:04X}", u32::from(c)), resembles(c));
    match c {
        '\u{a0}' => format!("a no-break space ({code})"),
        '\u{3000}' => format!("a full-width space ({code})"),
        '：' => format!("a full-width colon, `{c}` ({code})"),
        '，' => format!("a full-width comma, `{c}` ({code})"),
        _ if is_invisible(c) => format!("an invisible character ({code})"),
        _ if usual != c => format!("`{c}` ({code}), which only looks like `{usual}`"),
        _ => format!("`{c}`"),
    }
}

/// Adds to `cause` the first character of `text` that is not what it seems, unless it is named.
pub fn with_look_alike(cause: String, text: &str) -> String {
    let deceives = |&c: &char| !c.is_ascii() && (is_invisible(c) || resembles(c) != c);
    match text.chars().find(deceives).filter(|_| !cause.contains("(U+")) {
        Some(c) => format!("{cause} [this has {}]", describe(c)),
        None => cause,
    }
}
