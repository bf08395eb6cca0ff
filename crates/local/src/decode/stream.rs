//! Sends a reply's text as it grows, holding back whatever may turn out not to be text.

use tokio::sync::mpsc::UnboundedSender;

pub struct Stream {
    sender: UnboundedSender<String>,
    /// Nothing is sent from the start of one of these on.
    markers: Vec<String>,
    sent: String,
}

impl Stream {
    pub fn new(sender: UnboundedSender<String>, markers: Vec<String>) -> Stream {
        Stream {
            sender,
            markers,
            sent: String::new(),
        }
    }

    pub fn offer(&mut self, reply: &[u8]) {
        let text = String::from_utf8_lossy(reply);
        // The last character may be incomplete.
        let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let may_be_marker = |rest: &str| {
            self.markers
                .iter()
                .any(|marker| rest.starts_with(marker) || marker.starts_with(rest))
        };
        let end = (self.sent.len()..text.len())
            .find(|&at| text.get(at..).is_some_and(may_be_marker))
            .unwrap_or(text.len());
        // White space before a call is not part of the content.
        self.send_up_to(text[..end].trim_end());
    }

    /// Sends the part of `content` that has not been sent.
    pub fn send_up_to(&mut self, content: &str) {
        if let Some(piece) = content
            .strip_prefix(&self.sent)
            .filter(|piece| !piece.is_empty())
        {
            self.sent += piece;
            // A listener that has left may still want the whole reply.
            let _ = self.sender.send(piece.to_owned());
        }
    }
}
