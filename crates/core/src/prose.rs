//! Reading English by its phrases, which is all that a rule can do without a second model.

/// Text as lower-case words, in which phrases match whole words only.
pub(crate) struct Words(String);

impl Words {
    pub fn of(text: &str) -> Self {
        let lowered = text.to_lowercase().replace('’', "'");
        let words = lowered.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        Self(format!(" {} ", words.join(" ")))
    }

    /// The words of an identifier: `pressKey` and `press_key` are both `press key`.
    pub fn of_name(name: &str) -> Self {
        let mut spaced = String::new();
        for letter in name.chars() {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(letter);
        }
        Self::of(&spaced)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    pub fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.find(phrase).is_some())
    }

    pub fn starts_with(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.find(phrase) == Some(1))
    }

    /// The words before and after the first of `phrases` to occur.
    pub fn split_at(&self, phrases: &[&str]) -> Option<(Self, Self)> {
        let places = phrases
            .iter()
            .filter_map(|phrase| Some((self.find(phrase)?, phrase.len())));
        let (start, length) =
            places.min_by_key(|(start, length)| (*start, std::cmp::Reverse(*length)))?;
        Some((
            Self(self.0[..start].to_owned()),
            Self(self.0[start + length..].to_owned()),
        ))
    }

    fn find(&self, phrase: &str) -> Option<usize> {
        let stands_alone = |start: &usize| {
            self.0[..*start].ends_with(' ') && self.0[start + phrase.len()..].starts_with(' ')
        };
        self.0
            .match_indices(phrase)
            .map(|(start, _)| start)
            .find(stands_alone)
    }
}
