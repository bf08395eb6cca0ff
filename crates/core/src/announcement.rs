//! Tells a reply that says what it is about to do, and then stops, from an answer or a question.
//!
//! In doubt it is an answer: a missed announcement costs the user a "go on", and a false one may cost an answer.

use crate::prose::Words;

/// The bytes at the end of a reply that are read.
const REACH: usize = 600;

const INTENTS: &[&str] = &[
    "let me",
    "let's",
    "let us",
    "i'll",
    "i will",
    "i shall",
    "i'm going to",
    "i am going to",
    "i'm now going to",
    "i'm about to",
    "i am about to",
    "i'll need to",
    "i will need to",
    "we'll now",
    "we will now",
    "next step is to",
    "voy a",
    "vou",
    "je vais",
    "ich werde",
    "lass mich",
];
/// These announce only where the sentence does not turn to the user: "I need to verify your identity".
const NEEDS: &[&str] = &[
    "i need to",
    "i now need to",
    "i still need to",
    "i should now",
    "now i should",
    "now to",
    "time to",
];
/// Chinese has no spaces, so these are looked for as plain text.
const CHINESE_INTENTS: &[&str] = &["让我", "我来", "我将", "我现在", "现在我", "接下来我"];
/// Between the intent and its verb.
const FILLERS: &[&str] = &[
    "now",
    "also",
    "just",
    "first",
    "then",
    "next",
    "quickly",
    "simply",
    "still",
    "therefore",
];
/// After an intent, these are talk or a promise, and nothing that a tool does.
const NOT_ACTIONS: &[&str] = &[
    "know",
    "be",
    "not",
    "never",
    "always",
    "keep",
    "remember",
    "wait",
    "await",
    "leave",
    "stop",
    "pause",
    "hold",
    "stay",
    "stand",
    "stick",
    "skip",
    "avoid",
    "refrain",
    "note",
    "explain",
    "summarize",
    "summarise",
    "recap",
    "clarify",
    "say",
    "admit",
    "assume",
    "hope",
    "recommend",
    "suggest",
    "bear",
    "let",
    "miss",
    "have",
    "need",
    "ask",
    "talk",
    "chat",
    "consider",
    "treat",
    "defer",
    "end",
    "gladly",
    "happily",
    "monitor",
    "get back",
    "follow up",
    "see you",
    "do my best",
    "do better",
    "take that",
    "call it",
    "wrap up",
    "make sure to",
    "help",
    "assist",
    "transfer you",
    "connect you",
];
/// Anywhere near the end: the user has the next move.
const TURNS_TO_USER: &[&str] = &[
    "let me know",
    "let us know",
    "tell me",
    "give me",
    "send me",
    "say the word",
    "just say",
    "reply",
    "if you",
    "if you'd",
    "if you're",
    "once you",
    "once you've",
    "once you're",
    "when you",
    "when you're",
    "after you",
    "unless you",
    "you can",
    "feel free",
    "your confirmation",
    "your approval",
    "your permission",
    "your go ahead",
    "please",
];
const PATIENCE: &[&str] = &[
    "moment",
    "hold on",
    "stand by",
    "please wait",
    "bear with me",
    "a second",
    "a sec",
];
/// In the announcing sentence: the action is for another time.
const DEFERRALS: &[&str] = &[
    "once",
    "whenever",
    "as soon as",
    "unless",
    "until",
    "later",
    "tomorrow",
    "next time",
    "future",
    "going forward",
    "from now on",
    "otherwise",
    "if needed",
    "if necessary",
    "if so",
    "if not",
    "if anything",
    "if it changes",
];
/// A short sentence that starts with one of these, and has no other verb, is an announcement too.
const UNDER_WAY: &[&str] = &[
    "applying",
    "fixing",
    "proceeding",
    "running",
    "checking",
    "reading",
    "opening",
    "searching",
    "editing",
    "updating",
    "retrying",
    "fetching",
    "calling",
    "rerunning",
    "looking up",
    "looking into",
    "creating",
    "writing",
];
const FINITE_VERBS: &[&str] = &[
    "is", "are", "was", "were", "has", "have", "will", "would", "should", "can", "may", "did",
    "done", "gave", "fine", "complete",
];
/// What may follow an announcement without taking it back.
const ASIDES: &[&str] = &[
    "the issue",
    "the problem",
    "the bug",
    "this will",
    "this should",
    "that will",
    "that should",
];

pub(crate) fn announces_action(reply: &str) -> bool {
    if let Some(lead) = lead_of_last_code_block(reply) {
        // A command that the model says it will run, and only shows.
        let sentence = Words::of(lead.lines().last().unwrap_or_default());
        let runs = sentence
            .split_at(INTENTS)
            .is_some_and(|(_, rest)| rest.has(&["run", "execute", "apply"]));
        return runs && lead.ends_with(':') && announces_in_prose(lead);
    }
    announces_in_prose(reply.trim_end())
}

fn lead_of_last_code_block(reply: &str) -> Option<&str> {
    let (lead, _) = reply.trim_end().strip_suffix("```")?.rsplit_once("```")?;
    Some(lead.trim_end())
}

fn announces_in_prose(reply: &str) -> bool {
    let tail = &reply[reply.ceil_char_boundary(reply.len().saturating_sub(REACH))..];
    // Code may hold question marks and any words.
    let after_code = tail.rsplit("```").next().unwrap_or(tail);
    let prose: String = after_code
        .split('`')
        .step_by(2)
        .collect::<Vec<_>>()
        .join("code");
    let mut sentences = sentences(&prose);
    sentences.pop_if(|last| last.split_whitespace().count() <= 7 && is_plea_for_patience(last));
    let turns_to_user =
        |sentence: &&str| Words::of(sentence).has(TURNS_TO_USER) && !is_plea_for_patience(sentence);
    if prose.contains(['?', '？']) || sentences.iter().any(turns_to_user) {
        return false;
    }
    match sentences.as_slice() {
        [] => false,
        // What the colon promises never came.
        [.., last]
            if last.trim_end_matches('*').ends_with([':', '：'])
                && last.split_whitespace().count() > 1 =>
        {
            true
        }
        [.., before, last] if Words::of(last).starts_with(ASIDES) => {
            states_intent(before) || states_intent(last)
        }
        [.., last] => states_intent(last) || is_under_way(last),
    }
}

fn sentences(prose: &str) -> Vec<&str> {
    let lines = prose.split_inclusive(['\n', '。']);
    let sentences = lines
        .flat_map(|line| line.split_inclusive(". "))
        .flat_map(|part| part.split_inclusive("! "));
    sentences
        .map(str::trim)
        .filter(|sentence| !sentence.is_empty())
        .collect()
}

fn is_plea_for_patience(sentence: &str) -> bool {
    let words = Words::of(sentence);
    words.has(PATIENCE) && !words.has(INTENTS) || words.has(&["while i"])
}

fn states_intent(sentence: &str) -> bool {
    // An item of a list or a quotation is part of an answer.
    if sentence.starts_with(['>', '"', '“', '|'])
        || sentence.starts_with("- ")
        || sentence.ends_with(['"', '”', '}'])
    {
        return false;
    }
    if CHINESE_INTENTS
        .iter()
        .any(|intent| sentence.contains(intent))
    {
        return !["如果", "请", "知道", "已"]
            .iter()
            .any(|word| sentence.contains(word));
    }
    let words = Words::of(sentence);
    let need = || {
        words
            .split_at(NEEDS)
            .filter(|(before, _)| before.iter().count() <= 3 && !words.has(&["you", "your"]))
    };
    let Some((before, after)) = words.split_at(INTENTS).or_else(need) else {
        return false;
    };
    let action: Vec<&str> = after
        .iter()
        .skip_while(|word| FILLERS.contains(word))
        .collect();
    !action.is_empty()
        && !Words::of(&action.join(" ")).starts_with(NOT_ACTIONS)
        && !before.has(&["if", "when", "after", "should", "said", "says"])
        && !after.has(&["when"])
        && !words.has(DEFERRALS)
}

fn is_under_way(sentence: &str) -> bool {
    let words = Words::of(sentence);
    let clause: Vec<&str> = words
        .iter()
        .skip_while(|word| FILLERS.contains(word) || ["i'm", "i", "am"].contains(word))
        .collect();
    let reports = |word: &&str| {
        word.ends_with("ed")
            || [
                "gives", "shows", "works", "passes", "fails", "returns", "fixes", "takes",
            ]
            .contains(word)
    };
    (2..=9).contains(&clause.len())
        && !sentence.starts_with(['-', '*', '#', '|'])
        && Words::of(&clause.join(" ")).starts_with(UNDER_WAY)
        && !words.has(FINITE_VERBS)
        && !clause.iter().any(reports)
        && !sentence.contains(':')
}
