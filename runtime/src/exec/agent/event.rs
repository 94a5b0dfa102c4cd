//! What happens in an agent's turn, in the same terms for every agent.

use std::hash::{DefaultHasher, Hasher};
use std::sync::LazyLock;

use kittyc_compiler::limits;
pub use kittyc_engine::event::Usage;
use regex::Regex;

use crate::encoding::{self, EXCERPT_BYTES};
use crate::raw_json::{Raw, lenient};

pub enum AgentEvent {
    /// The id by which the agent could resume this conversation.
    Conversation(String),
    /// A whole message, which takes the place of any before it.
    Message(String),
    /// A piece to add to the message that is being written.
    MessagePart(String),
    /// The same id may come again when the call ends.
    ToolCall {
        id: String,
        tool: String,
        input: ToolInput,
    },
    /// With the start of what the tool returned.
    ToolSucceeded {
        id: String,
        output: String,
    },
    ToolFailed {
        id: String,
        error: String,
    },
    /// The agent's permissions did not let the call run.
    ToolRefused {
        id: String,
        reason: String,
    },
    /// What the whole turn has used.
    TotalUsage(Usage),
    /// What one request to the model has used.
    AddedUsage(Usage),
    /// Like `AddedUsage`, for a request that may be told of more than once.
    MessageUsage {
        id: String,
        usage: Usage,
    },
    /// The agent has stopped at the budget that it was given.
    OutOfBudget,
    /// A request to the model failed, and the agent is trying it again.
    Retrying(AgentError),
    /// It stands unless the turn goes on to succeed.
    Error(AgentError),
    /// The turn has more to come, even if it seemed to have ended.
    Continuing,
    TurnSucceeded,
    TurnFailed,
}

/// Where a reader puts the events of one line.
pub type Emit<'a> = &'a mut dyn FnMut(AgentEvent);

#[derive(Clone, Debug, PartialEq)]
pub struct AgentError {
    pub message: String,
    pub needs_login: bool,
    /// The provider refuses for now, for its rate limit or a quota.
    pub is_rate_limit: bool,
}

impl AgentError {
    /// `status` is the HTTP status of the model's answer, where the stream gives it.
    pub fn new(message: String, status: Option<u16>) -> AgentError {
        let needs_login = status.map_or_else(|| asks_for_login(&message), |status| status == 401);
        AgentError {
            is_rate_limit: status == Some(429) || tells_of_rate_limit(&message),
            message,
            needs_login,
        }
    }
}

/// Where an agent gives no status, its words are all that tells a missing login from another error.
pub fn asks_for_login(message: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i-u)\b401\b|unauthorized|unauthenticated|not logged in|/login|(log|sign) in again|invalid api key|api key (is )?(not valid|missing)|missing environment variable|auth method";
        Regex::new(words).expect("the pattern is valid")
    });
    WORDS.is_match(message)
}

pub fn tells_of_rate_limit(message: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i-u)\b429\b|too many requests|rate[ _-]?limit|\bquota\b|insufficient_quota|resource[ _]exhausted|usage limit|hit your (\w+ )?limit|credit balance is too low";
        Regex::new(words).expect("the pattern is valid")
    });
    WORDS.is_match(message)
}

lenient!(Subjects {
    command,
    #[serde(alias = "filePath")]
    file_path,
    pattern,
    path,
    url
});

pub struct ToolInput {
    /// The input, or its start and a hash of the whole, so that only equal inputs look like a repeat.
    pub excerpt: String,
    /// The command or path, for a person.
    pub subject: String,
}

impl ToolInput {
    pub fn of(input: Raw) -> ToolInput {
        let json = input.json();
        if json.starts_with('"') {
            let text = input.string_start(EXCERPT_BYTES + 1);
            return ToolInput {
                excerpt: distinct_excerpt(&text, json),
                subject: one_line(&text),
            };
        }
        let named: Subjects = input.parse().unwrap_or_default();
        let subjects = [
            named.command,
            named.file_path,
            named.pattern,
            named.path,
            named.url,
        ];
        let subject = subjects
            .into_iter()
            .find(|subject| subject.is_set())
            .unwrap_or_default();
        ToolInput {
            excerpt: distinct_excerpt(json, json),
            subject: one_line(&subject.string_start(SUBJECT_BYTES)),
        }
    }
}

const SUBJECT_BYTES: usize = 120;

/// The start of the first line.
pub fn one_line(text: &str) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default();
    line[..line.floor_char_boundary(SUBJECT_BYTES)].to_owned()
}

fn distinct_excerpt(text: &str, whole: &str) -> String {
    if text.len() <= EXCERPT_BYTES {
        return text.to_owned();
    }
    format!("{} ({})", encoding::excerpt(text), digest(whole))
}

pub fn digest(text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}

/// A message, cut after the point at which it is known to be over the limit.
pub fn message_text(text: Raw) -> String {
    text.string_start(limits::STEP_OUTPUT_BYTES + 1)
}

/// A call's id, be it text or a number.
pub fn call_id(id: Raw) -> String {
    encoding::excerpt(id.json())
}

/// The start of an error or a name.
pub fn excerpt(text: Raw) -> String {
    let mut start = text.string_start(EXCERPT_BYTES);
    start.truncate(start.floor_char_boundary(EXCERPT_BYTES));
    start
}

/// The sum of these counts of tokens. A missing one is 0.
pub fn token_sum<const N: usize>(counts: [Raw; N]) -> u64 {
    counts
        .into_iter()
        .filter_map(Raw::parse)
        .fold(0, u64::saturating_add)
}
