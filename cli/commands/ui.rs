use std::path::{Path, PathBuf};

use kittyc_runtime::{Error, MissionFolder, Project, Result, is_stream, write_atomically};
use serde_json::json;

use super::Selector;
use crate::console::Console;
use crate::render;
use crate::ui::{self, Contents, Server};

#[derive(clap::Args)]
pub struct Args {
    /// Open at this mission, or export this one. By default, the list of all, or the latest run
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// The port. By default, any free one
    #[arg(long, value_name = "N", conflicts_with = "export")]
    port: Option<u16>,
    /// Write one mission to a read-only HTML file that needs nothing else, and serve nothing
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Put the prompts and transcripts into the file too
    #[arg(long, requires = "export")]
    transcripts: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    if let Some(file) = &args.export {
        let (project, folder) = Selector {
            mission: args.mission,
        }
        .open_or_latest(console)?;
        let contents = if args.transcripts {
            Contents::WithTranscripts
        } else {
            Contents::WithoutTranscripts
        };
        return export(console, &project, &folder, file, contents);
    }
    let project = super::here(console)?;
    let mut place = String::new();
    if args.mission.is_some() {
        let slug = MissionFolder::select(&project, args.mission.as_deref())?.slug;
        place = format!(
            "#mission={}",
            String::from_iter(url::form_urlencoded::byte_serialize(slug.as_bytes()))
        );
    }
    let server = Server::bind(project, args.port.unwrap_or(0))?;
    let address = server.address() + &place;
    if console.is_human() {
        console.say(&address);
        console.progress.print("Whoever has this address can answer and cancel as you. Ctrl-C stops the server, and runs continue.\n");
    } else {
        // The command does not end by itself, so its one document comes now.
        let fields = [("url".to_owned(), json!(address))].into_iter().collect();
        console.write_json(&render::envelope(fields, &[], false).to_string());
    }
    if !args.no_open {
        open_browser(console, &(server.one_time_address() + &place));
    }
    server.serve()
}

fn open_browser(console: &Console, address: &str) {
    let opened = match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => open::with_detached(address, browser),
        _ => open::that_detached(address),
    };
    if opened.is_err() && console.is_human() {
        console
            .progress
            .print("No browser could be started, so open the address yourself.\n");
    }
}

fn export(
    console: &Console,
    project: &Project,
    folder: &MissionFolder,
    file: &Path,
    contents: Contents,
) -> Result<()> {
    let html = ui::export(project, folder, contents)?;
    if file.metadata().is_ok_and(|found| is_stream(&found)) {
        std::fs::write(file, &html).map_err(|error| Error::io("write", file, &error))?;
    } else {
        let path = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        write_atomically(&path, &html)?;
    }
    let has_transcripts = contents == Contents::WithTranscripts;
    console.add(json!({"mission_slug": folder.slug, "file": file, "bytes": html.len(), "transcripts": has_transcripts}));
    console.say(format!(
        "Wrote {}. {}",
        file.display(),
        contents.description()
    ));
    if !has_transcripts {
        console.say("`--transcripts` adds them.");
    }
    Ok(())
}
