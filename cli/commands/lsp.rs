use kittyc_runtime::Result;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Editors pass this, and there is no other way to talk to the server
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Args, console: &Console) -> Result<()> {
    console.exit_with(crate::lsp::serve());
    Ok(())
}
