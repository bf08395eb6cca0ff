//! The words that MySQL 8 reserves, and that SQLite would take as names.

use super::lexer::Token;

/// Those that could head a column. Types and the keywords that SQLite reserves too are left out.
const RESERVED: [&str; 75] = [
    "BEFORE",
    "CALL",
    "CASCADE",
    "CHANGE",
    "COLUMN",
    "CONDITION",
    "CONTINUE",
    "CROSS",
    "CUBE",
    "CURSOR",
    "DATABASE",
    "DEC",
    "DECLARE",
    "DELAYED",
    "DESCRIBE",
    "DUAL",
    "EACH",
    "EMPTY",
    "EXIT",
    "EXPLAIN",
    "FETCH",
    "FOR",
    "FORCE",
    "FUNCTION",
    "GENERATED",
    "GET",
    "GRANT",
    "GROUPS",
    "INT",
    "KEY",
    "KEYS",
    "KILL",
    "LAG",
    "LATERAL",
    "LEAD",
    "LEAVE",
    "LEFT",
    "LINEAR",
    "LINES",
    "LOAD",
    "LOCK",
    "LONG",
    "LOOP",
    "MATCH",
    "MOD",
    "NATURAL",
    "OF",
    "OPTION",
    "OUT",
    "OUTER",
    "OVER",
    "PRECISION",
    "PROCEDURE",
    "RANGE",
    "RANK",
    "READ",
    "RELEASE",
    "REPEAT",
    "REQUIRE",
    "RETURN",
    "RIGHT",
    "ROW",
    "ROWS",
    "SCHEMA",
    "SHOW",
    "SIGNAL",
    "SYSTEM",
    "TRIGGER",
    "USAGE",
    "USE",
    "VIRTUAL",
    "WHILE",
    "WINDOW",
    "WRITE",
    "CHARACTER",
];
const BEFORE_A_NAME: [&str; 14] = [
    "SELECT", "DISTINCT", ",", "(", "WHERE", "AND", "OR", "NOT", "SET", "BY", "FROM", "INTO",
    "UPDATE", "JOIN",
];

/// The first reserved word that stands where a name belongs.
pub(super) fn first_used_as_name<'a>(tokens: &'a [Token<'a>]) -> Option<&'a Token<'a>> {
    for (place, token) in tokens.iter().enumerate().skip(1) {
        if !token.is_any(&RESERVED) || !tokens[place - 1].is_any(&BEFORE_A_NAME) {
            continue;
        }
        let precedes =
            |words: &[&str]| tokens.get(place + 1).is_some_and(|next| next.is_any(words));
        let opens_frame = token.is_any(&["ROWS", "RANGE", "GROUPS"])
            && precedes(&["BETWEEN", "UNBOUNDED"])
            && tokens[place - 1].is_any(&["("]);
        if !precedes(&["("]) && !opens_frame {
            return Some(token);
        }
    }
    None
}
