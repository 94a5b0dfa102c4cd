//! What one call of an agent has used and cost.

use kittyc_compiler::{AgentSetup, StreamFormat};

use super::event::Usage;

/// `reported` is what the call's stream says. `earlier` is what the call before it in the same conversation said,
/// since some agents count from the conversation's start.
pub fn usage_of_call(
    agent: &AgentSetup,
    reported: Option<Usage>,
    earlier: Option<Usage>,
) -> Option<Usage> {
    let mut usage = reported.or(agent.price.map(|_| Usage::default()))?;
    let earlier = earlier.unwrap_or_default();
    // A total that has shrunk was not counted from the start after all.
    match agent.stream {
        StreamFormat::Claude => {
            let spent_before = earlier.usd.unwrap_or(0.0);
            usage.usd = usage.usd.map(|total| {
                if total >= spent_before {
                    total - spent_before
                } else {
                    total
                }
            });
        }
        StreamFormat::Codex if usage.input_tokens >= earlier.input_tokens => {
            usage.input_tokens -= earlier.input_tokens;
            usage.output_tokens = usage.output_tokens.saturating_sub(earlier.output_tokens);
        }
        _ => {}
    }
    if let Some(price) = agent.price {
        usage.usd = Some(price.of_call(usage.input_tokens, usage.output_tokens));
    }
    Some(usage)
}
