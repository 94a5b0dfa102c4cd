//! `kittyc hook`: one tool call, put to the run whose agent makes it, or else to the project's policy.

use std::io::Read;
use std::path::{Path, PathBuf};

use kittyc_engine::facts::WorkingStep;

use crate::exec::agent::hook;
pub use crate::tool_calls::HookAnswer;
use crate::tool_calls::{INPUT_BYTES, Judge, SOCKET_VARIABLE, ask_run};
use crate::{Project, Result, Silent, files};

/// `call` is what an agent sends to its hook. Whatever goes wrong refuses the call.
pub fn judge_call(call: impl Read) -> HookAnswer {
    let input = match files::read_within(call, INPUT_BYTES) {
        Ok(input) => input,
        Err(error) => return HookAnswer::cannot_judge(error),
    };
    match std::env::var_os(SOCKET_VARIABLE) {
        Some(socket) => ask_run(Path::new(&socket), &input),
        None => judge_outside_a_run(&input)
            .unwrap_or_else(|error| HookAnswer::cannot_judge(error.summary())),
    }
}

/// There is no step, so the policy sees one whose id is empty.
fn judge_outside_a_run(input: &[u8]) -> Result<HookAnswer> {
    let here = Path::new(".");
    let project = Project::find(here)?;
    let context = super::open_context(&project, &Silent, None)?;
    Ok(Judge::new(&context, WorkingStep::default(), "", here).answer(input))
}

/// Adds the hook to the settings of gemini in this folder. Returns the file, unless it had the hook already.
pub fn install_gemini_hook(folder: &Path) -> Result<Option<PathBuf>> {
    hook::set_up_for_gemini(folder)
}
