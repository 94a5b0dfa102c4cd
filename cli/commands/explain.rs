use kittyc_compiler::{Code, Diagnostic};
use kittyc_runtime::Result;
use serde_json::json;

use crate::console::Console;
use crate::render::{first_sentence, table};

#[derive(clap::Args)]
pub struct Args {
    /// A code, such as MISSION_DEPENDENCY_CYCLE. By default, a list of them all
    code: Option<String>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let names = || Code::ALL.iter().map(|code| code.name());
    let Some(wanted) = args.code.map(|code| code.to_uppercase()) else {
        console.add(json!({"codes": names().collect::<Vec<_>>()}));
        console.say(table(
            &Code::ALL
                .iter()
                .map(|code| {
                    vec![
                        code.name().to_owned(),
                        first_sentence(code.page()).to_owned(),
                    ]
                })
                .collect::<Vec<_>>(),
        ));
        return Ok(());
    };
    let Some(code) = Code::ALL.iter().find(|code| code.name() == wanted) else {
        let unknown = Diagnostic::new(Code::UsageInvalid, format!("there is no code `{wanted}`"));
        return Err(unknown
            .suggest(&wanted, names())
            .help("`kittyc explain` lists them")
            .into());
    };
    let kind = match code.exit_status() {
        0 => "a warning".to_owned(),
        status => format!("an error, exit status {status}"),
    };
    console.add(json!({"code": wanted, "exit_status": code.exit_status(), "page": code.page()}));
    console.say(format!("{wanted} ({kind})\n\n{}", code.page()));
    Ok(())
}
