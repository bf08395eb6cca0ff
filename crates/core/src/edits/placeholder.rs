//! Noticing a line such as `// ... rest unchanged`, written in place of the code that it stands for.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::is_blank;

const MAX_LINE_BYTES: usize = 160;
const COMMENT_OPENINGS: [&str; 11] = [
    "//", "#", "/*", "{/*", "<!--", "--", ";", "%", "* ", "(", "[",
];

/// Words that stand for other text even with no ellipsis beside them.
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    let what = "rest|remainder|remaining|existing|previous|original|other|everything else|all else|same|keep|code|methods|functions|imports";
    let how = "unchanged|untouched|unmodified|omitted|as before|as above|as is|as it was|as they were|the same|go(?:es)? here|for brevity";
    let whole = "(?:the )?(?:rest|remainder) of (?:the )?(?:\\w+ )?(?:file|code|class|function|module|method|component|content|implementation)s?|(?:keep )?(?:existing|previous|original) (?:code|content|implementation)(?: here)?|unchanged|same as before|no changes (?:below|above|here)|omitted for brevity|truncated for brevity";
    Regex::new(&format!(
        r"(?i-u)\b(?:{what})\b[ -~]*\b(?:{how})\b|^(?:{whole})$"
    ))
    .expect("a valid pattern")
});

static BESIDE_ELLIPSIS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "rest|remainder|remaining|existing|previous|original|others?|unchanged|omitted|same|more|snip|truncated|etc|so on";
    Regex::new(&format!(r"(?i-u)\b(?:{words})\b")).expect("a valid pattern")
});

/// The line of `new` that stands for lines of `old`. It counts only if it is new, and if the text has really lost lines.
pub(crate) fn find_placeholder<'n>(old: &str, new: &'n str) -> Option<&'n str> {
    let solid = |text: &str| {
        text.lines()
            .filter(|line| !is_blank(line) && *line != crate::workspace::GAP)
            .count()
    };
    let found = new
        .lines()
        .map(str::trim)
        .find(|line| is_placeholder(line) && !old.contains(line))?;
    let kept: HashSet<&str> = new.lines().map(str::trim).collect();
    let lost = old
        .lines()
        .filter(|line| {
            !is_blank(line) && *line != crate::workspace::GAP && !kept.contains(line.trim())
        })
        .count();
    // New code beside the placeholder may make up for the lost lines in number.
    (lost >= 2 && (solid(new) <= solid(old) || lost >= 5)).then_some(found)
}

fn is_placeholder(line: &str) -> bool {
    let is_comment = COMMENT_OPENINGS
        .iter()
        .any(|opening| line.starts_with(opening));
    let inside = line.trim_matches(|letter: char| "/#*{}<>!-;%()[] ".contains(letter));
    let has_ellipsis = ["...", "…"]
        .iter()
        .any(|dots| inside.starts_with(dots) || inside.ends_with(dots));
    let words = inside.trim_matches(|letter: char| !letter.is_alphanumeric());
    // A spread such as `...rest,` is code, and so is a bare `...` in Python.
    let is_remark = is_comment || line.starts_with("... ") || line.starts_with('…');
    if line.len() > MAX_LINE_BYTES
        || !is_remark
        || (line.starts_with(['(', '[']) && !words.contains(' ') && has_ellipsis)
    {
        return false;
    }
    (has_ellipsis && (words.is_empty() || BESIDE_ELLIPSIS.is_match(words)))
        || STAND_IN.is_match(words)
}
