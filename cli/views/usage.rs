//! What a run or a step has used, in a few words.

use kittyc_compiler::counted;
use kittyc_runtime::service::UsageTotals;

/// Such as "3 agent calls, 5200 tokens, $0.04". Empty if no agent was called.
pub fn summary(usage: &UsageTotals) -> String {
    if usage.agent_calls == 0 {
        return String::new();
    }
    let mut parts = vec![counted(usage.agent_calls as usize, "agent call")];
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    if tokens > 0 {
        parts.push(counted(tokens as usize, "token"));
    }
    if usage.usd > 0.0 {
        parts.push(dollars(usage.usd));
    }
    parts.join(", ")
}

/// The line at the end of a run, if any agent was called.
pub fn totals(usage: &UsageTotals) -> Option<String> {
    let caveat = match usage.calls_without_cost {
        _ if usage.agent_calls == 0 => return None,
        0 => String::new(),
        count => format!(" No cost is known for {}.", counted(count as usize, "call")),
    };
    Some(format!("Used: {}.{caveat}", summary(usage)))
}

pub fn dollars(usd: f64) -> String {
    // A cent would hide the cost of a short call.
    let digits = if usd < 0.1 { 4 } else { 2 };
    format!("${usd:.digits$}")
}
