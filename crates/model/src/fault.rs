use std::fmt::Display;

/// A fault of the machinery, as opposed to a model failing its task.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Fault {
    message: String,
    hint: Option<String>,
}

impl Fault {
    pub fn new(message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            hint: None,
        }
    }

    /// Adds what the user can do about it.
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self {
            hint: Some(hint.to_string()),
            ..self
        }
    }

    /// For `map_err`: a fault that names the file.
    pub fn at<E: Display>(path: &std::path::Path) -> impl Fn(E) -> Self {
        move |cause| Self::new(format!("{}: {cause}", path.display()))
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl From<snaffle_store::Error> for Fault {
    fn from(error: snaffle_store::Error) -> Self {
        let hint = match error {
            snaffle_store::Error::TooNew { .. } => {
                "upgrade Snaffle, or choose another folder with --store"
            }
            _ => "check the folder's permissions and free space, or choose another with --store",
        };
        Self::new(error).with_hint(hint)
    }
}
