//! Splitting a command line into simple commands, as a POSIX shell would.

use super::{Command, Joint, MAX_NESTING, Output, UNKNOWN};

/// `None` if a quote or a bracket is left open, or if substitutions nest too deeply.
pub(super) fn parse(text: &str, nesting: usize) -> Option<Vec<Command>> {
    let mut parser = Parser {
        rest: text,
        commands: Vec::new(),
        nesting,
        depth: 0,
        least_depth: 0,
    };
    parser.list(false)?;
    Some(parser.commands)
}

struct Parser<'t> {
    rest: &'t str,
    commands: Vec<Command>,
    nesting: usize,
    /// How many subshells are open, and the fewest that have been since the last command.
    depth: usize,
    least_depth: usize,
}

/// A here-document whose text begins after the present line.
struct HereDocument {
    delimiter: String,
    is_quoted: bool,
    drops_tabs: bool,
    /// The place of its command, once that has ended.
    owner: Option<usize>,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn next_letter(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\r") || self.take("\\\n") {}
    }

    fn list(&mut self, is_substitution: bool) -> Option<()> {
        const JOINTS: [(&str, Joint); 6] = [
            ("&&", Joint::And),
            ("||", Joint::Or),
            ("|&", Joint::Pipe),
            ("|", Joint::Pipe),
            (";", Joint::Then),
            ("&", Joint::Background),
        ];
        if self.nesting > MAX_NESTING {
            return None;
        }
        let outer_depth = self.depth;
        let mut command = Command::default();
        let mut documents = Vec::new();
        loop {
            self.skip_blanks();
            if self.rest.is_empty() {
                self.end(&mut command, Joint::Then, &mut documents);
                return if is_substitution { None } else { Some(()) };
            } else if self.rest.starts_with('#') {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if self.take("\n") {
                self.end(&mut command, Joint::Then, &mut documents);
                for document in documents.drain(..) {
                    self.read_document(&document)?;
                }
            } else if self.take("<(") || self.take(">(") {
                command.words.push(self.substitution()?);
            } else if self.rest.starts_with(['<', '>']) || self.rest.starts_with("&>") {
                self.redirection(&mut command, &mut documents)?;
            } else if let Some((_, joint)) = JOINTS.into_iter().find(|(token, _)| self.take(token))
            {
                self.end(&mut command, joint, &mut documents);
            } else if self.take("(") {
                self.end(&mut command, Joint::Then, &mut documents);
                self.depth += 1;
            } else if self.take(")") {
                self.end(&mut command, Joint::Then, &mut documents);
                if self.depth > outer_depth {
                    self.leave_subshell();
                } else if is_substitution {
                    return Some(());
                }
            } else {
                let word = self.word()?;
                let is_descriptor = word.parse::<u8>().is_ok() && self.rest.starts_with(['<', '>']);
                if !is_descriptor {
                    command.words.push(word);
                }
            }
        }
    }

    fn end(&mut self, command: &mut Command, joint: Joint, documents: &mut [HereDocument]) {
        let command = std::mem::take(command);
        if command.words.is_empty() && command.outputs.is_empty() {
            // As in `(a) | b`, where the joint belongs to the last command of the group.
            if let Some(last) = self.commands.last_mut()
                && joint != Joint::Then
            {
                last.joint = joint;
            }
            return;
        }
        for document in documents
            .iter_mut()
            .rev()
            .take_while(|document| document.owner.is_none())
        {
            document.owner = Some(self.commands.len());
        }
        self.commands.push(Command {
            joint,
            depth: self.depth,
            shared_depth: self.least_depth,
            ..command
        });
        self.least_depth = self.depth;
    }

    fn leave_subshell(&mut self) {
        self.depth -= 1;
        self.least_depth = self.least_depth.min(self.depth);
    }

    fn redirection(
        &mut self,
        command: &mut Command,
        documents: &mut Vec<HereDocument>,
    ) -> Option<()> {
        const OPERATORS: [&str; 12] = [
            "<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">",
        ];
        let operator = OPERATORS.into_iter().find(|operator| self.take(operator))?;
        self.skip_blanks();
        let is_quoted = self.rest.starts_with(['\'', '"', '\\']);
        let word = self.word()?;
        match operator {
            "<<<" => command.input = Some(word),
            "<<" | "<<-" => documents.push(HereDocument {
                delimiter: word,
                is_quoted,
                drops_tabs: operator == "<<-",
                owner: None,
            }),
            "<" => command.input_file = Some(word),
            "<&" => {}
            ">&" if word == "-" || word.parse::<u8>().is_ok() => {}
            _ if word.is_empty() => {}
            _ => command.outputs.push(Output {
                path: word,
                appends: operator.ends_with(">>"),
            }),
        }
        Some(())
    }

    fn read_document(&mut self, document: &HereDocument) -> Option<()> {
        let mut text = String::new();
        while !self.rest.is_empty() {
            let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            if line.trim_start_matches('\t').trim_end_matches('\r') == document.delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        if !document.is_quoted {
            let mut inner = Parser {
                rest: &text,
                commands: Vec::new(),
                ..*self
            };
            inner.expanding_text(None, &mut String::new())?;
            self.commands.append(&mut inner.commands);
        }
        if let Some(owner) = document.owner {
            self.commands[owner].is_input_exact =
                !document.drops_tabs && (document.is_quoted || !text.contains(['$', '`', '\\']));
            self.commands[owner].input = Some(text);
        }
        Some(())
    }

    fn word(&mut self) -> Option<String> {
        let mut word = String::new();
        while !self.rest.is_empty()
            && !self
                .rest
                .starts_with([' ', '\t', '\r', '\n', ';', '&', '|', '(', ')', '<', '>'])
        {
            match self.next_letter()? {
                '\'' => {
                    let (quoted, rest) = self.rest.split_once('\'')?;
                    word.push_str(quoted);
                    self.rest = rest;
                }
                '"' => self.expanding_text(Some('"'), &mut word)?,
                '\\' => word.extend(self.next_letter().filter(|letter| *letter != '\n')),
                '$' if self.take("'") => self.escaped_text(&mut word)?,
                letter => self.expand(letter, &mut word)?,
            }
        }
        Some(word)
    }

    /// Text in which only `$`, backquotes and backslashes are special.
    fn expanding_text(&mut self, closer: Option<char>, word: &mut String) -> Option<()> {
        loop {
            match self.next_letter() {
                letter if letter == closer => return Some(()),
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    word.extend(self.next_letter())
                }
                letter => self.expand(letter?, word)?,
            }
        }
    }

    /// The inside of `$'...'`, whose escapes can spell anything.
    fn escaped_text(&mut self, word: &mut String) -> Option<()> {
        loop {
            match self.next_letter()? {
                '\'' => return Some(()),
                '\\' => word.push(match self.next_letter()? {
                    'n' => '\n',
                    't' => '\t',
                    letter if letter.is_ascii_punctuation() => letter,
                    _ => UNKNOWN,
                }),
                letter => word.push(letter),
            }
        }
    }

    fn expand(&mut self, letter: char, word: &mut String) -> Option<()> {
        match letter {
            '$' if self.take("(") => word.push_str(&self.substitution()?),
            '$' if self
                .rest
                .starts_with(|next: char| next.is_alphanumeric() || "_{@*".contains(next)) =>
            {
                word.push(UNKNOWN);
            }
            '`' => {
                let (inside, rest) = self.rest.split_once('`')?;
                self.rest = rest;
                let first = self.commands.len();
                let nesting = self.nesting + 1;
                let depth = self.depth + 1;
                let mut inner = Parser {
                    rest: inside,
                    commands: Vec::new(),
                    nesting,
                    depth,
                    ..*self
                };
                inner.list(false)?;
                self.commands.append(&mut inner.commands);
                word.push_str(&self.output_of(first));
            }
            _ => word.push(letter),
        }
        Some(())
    }

    fn substitution(&mut self) -> Option<String> {
        let first = self.commands.len();
        self.nesting += 1;
        self.depth += 1;
        self.list(true)?;
        self.nesting -= 1;
        self.leave_subshell();
        Some(self.output_of(first))
    }

    /// What the commands from `first` on print, as far as can be told.
    fn output_of(&mut self, first: usize) -> String {
        for command in &mut self.commands[first..] {
            command.is_status_lost = true;
        }
        match &self.commands[first..] {
            [only] if only.words == ["pwd"] => format!("{UNKNOWN}{{PWD}}"),
            [only] if only.words == ["mktemp"] || only.words == ["mktemp", "-d"] => {
                "/tmp/mktemp".to_owned()
            }
            _ => format!("{UNKNOWN}()"),
        }
    }
}
