//! Other readings of an edit's texts: without copied line numbers, and without one escaping too many.

use crate::workspace::numbered_line;

const ENTITIES: [(&str, &str); 7] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#x27;", "'"),
    ("&#39;", "'"),
    ("&apos;", "'"),
    ("&amp;", "&"),
];

#[derive(Clone, PartialEq)]
pub(super) struct Reading {
    pub old: String,
    pub new: String,
}

/// The texts as written come first. Whatever is undone in the old text is undone in the new one.
pub(super) fn readings(old: &str, new: &str) -> Vec<Reading> {
    let mut readings = vec![Reading {
        old: old.to_owned(),
        new: new.to_owned(),
    }];
    let decoders: [fn(&Reading) -> Option<Reading>; 4] = [
        without_numbers,
        without_entities,
        with_line_breaks,
        without_backslashes,
    ];
    for decode in decoders {
        for place in 0..readings.len() {
            if let Some(decoded) =
                decode(&readings[place]).filter(|decoded| !readings.contains(decoded))
            {
                readings.push(decoded);
            }
        }
    }
    // A new text that is escaped where the old one is not would be written as it is.
    let is_escaped =
        |reading: &Reading| !reading.new.contains('\n') && has_break_outside_strings(&reading.new);
    let as_written = readings.remove(0);
    readings.retain(|reading| !is_escaped(reading) || has_break_outside_strings(&reading.old));
    readings.insert(0, as_written);
    readings
}

fn without_numbers(reading: &Reading) -> Option<Reading> {
    let separator = reading.old.lines().find_map(numbered_line)?.separator;
    // A selection may begin after the first line's number.
    if reading
        .old
        .lines()
        .skip(1)
        .any(|line| numbered_line(line).is_none() && !line.trim().is_empty())
    {
        return None;
    }
    let stripped = |text: &str| {
        let lines = text.split('\n').map(|line| match numbered_line(line) {
            Some(found) if found.separator == separator => found.text,
            _ => line,
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    Some(Reading {
        old: stripped(&reading.old),
        new: stripped(&reading.new),
    })
}

fn without_entities(reading: &Reading) -> Option<Reading> {
    let decoded = |text: &str| {
        ENTITIES
            .iter()
            .fold(text.to_owned(), |text, (entity, letter)| {
                text.replace(entity, letter)
            })
    };
    let old = decoded(&reading.old);
    (old != reading.old).then(|| Reading {
        old,
        new: decoded(&reading.new),
    })
}

/// Undoes `\n` and `\t`, but not inside the code's own strings.
fn with_line_breaks(reading: &Reading) -> Option<Reading> {
    let decoded = |text: &str| {
        let mut decoded = String::new();
        for piece in pieces(text) {
            if piece.is_string {
                decoded.push_str(piece.text);
            } else {
                decoded.push_str(
                    &piece
                        .text
                        .replace("\\r\\n", "\n")
                        .replace("\\n", "\n")
                        .replace("\\t", "\t"),
                );
            }
        }
        decoded
    };
    let new = if reading.new.contains('\n') && !reading.old.contains('\n') {
        reading.new.clone()
    } else {
        decoded(&reading.new)
    };
    Some(Reading {
        old: decoded(&reading.old),
        new,
    })
}

/// Undoes a whole second round of JSON's escapes.
fn without_backslashes(reading: &Reading) -> Option<Reading> {
    let decoded = |text: &str| {
        let has_real_breaks = text.contains('\n');
        let mut decoded = String::new();
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            if letter != '\\' {
                decoded.push(letter);
                continue;
            }
            match letters.next() {
                Some('n') if !has_real_breaks => decoded.push('\n'),
                Some('t') if !has_real_breaks => decoded.push('\t'),
                Some(escaped @ ('"' | '\'' | '`' | '$' | '\\' | '/')) => decoded.push(escaped),
                other => decoded.extend(['\\'].into_iter().chain(other)),
            }
        }
        decoded
    };
    let old = decoded(&reading.old);
    let new = decoded(&reading.new);
    let splits_string = |text: &str| {
        text.lines()
            .any(|line| line.replace("\"\"\"", "").matches('"').count() % 2 == 1)
    };
    if old == reading.old || (splits_string(&new) && !splits_string(&old)) {
        None
    } else {
        Some(Reading { old, new })
    }
}

struct Piece<'t> {
    text: &'t str,
    is_string: bool,
}

/// A text cut at its quoted strings. An apostrophe inside a word opens none, nor does a triple quote.
fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut from = 0;
    while let Some(found) = text[from..].find(['"', '\'']) {
        let open = from + found;
        let quote = &text[open..=open];
        if text[open..].starts_with(&quote.repeat(3)) {
            from = open + 3;
            continue;
        }
        from = open + 1;
        let is_apostrophe = quote == "'"
            && text[..open]
                .chars()
                .rev()
                .take(2)
                .filter(|c| c.is_alphabetic())
                .count()
                == 2;
        if let Some(length) = text[from..].find(quote)
            && !is_apostrophe
        {
            from += length + 1;
            pieces.push(Piece {
                text: &text[start..open],
                is_string: false,
            });
            pieces.push(Piece {
                text: &text[open..from],
                is_string: true,
            });
            start = from;
        }
    }
    pieces.push(Piece {
        text: &text[start..],
        is_string: false,
    });
    pieces
}

fn has_break_outside_strings(text: &str) -> bool {
    pieces(text)
        .iter()
        .any(|piece| !piece.is_string && piece.text.contains("\\n"))
}

/// With plain quotes, dashes and spaces for typographic ones, which several agents match by themselves.
pub(super) fn in_plain_punctuation(text: &str) -> String {
    let plain = |letter| match letter {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' => ' ',
        other => other,
    };
    text.chars().map(plain).collect()
}
