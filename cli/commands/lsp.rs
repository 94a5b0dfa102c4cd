use kittyc_runtime::Result;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Editors pass this, and there is no other way to talk to the server
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Args, _: &Console) -> Result<()> {
    crate::lsp::serve();
    Ok(())
}
