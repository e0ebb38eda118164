//! The dsh plugin's files, and `countersign dsh-ui`, which serves its toggle and settings page.

use std::{
    error::Error,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use approval_audit::format_error;
use approval_panel::{AgentSnapshot, AgentView};
use serde::Deserialize;
use serde_json::json;

use crate::app::{App, Pins};

macro_rules! embed_plugin_files {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../dsh-plugin/", $name)))),+] };
}

/// The dsh plugin's files, by name.
pub const DSH_PLUGIN: &[(&str, &str)] = embed_plugin_files!(
    "package.json",
    "cordis.patch.yml",
    "pins.json",
    "index.js",
    "approval.js",
    "child.js",
    "web.js",
    "client.js"
);

/// Serve the dsh plugin's web page: one JSON value to a line, on stdio
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pins: Pins,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    #[serde(flatten)]
    method: Method,
    version: Option<String>,
    settings_file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "method", rename_all = "kebab-case")]
enum Method {
    View,
    SetAuto { enabled: bool },
    Clear,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let app = App::for_hook(&args.pins)?;
    let mut view = None;
    for line in io::stdin().lines() {
        let reply = match answer_call(&app, &mut view, &line.context("cannot read standard input")?)
        {
            Ok(snapshot) => json!({"view": snapshot}),
            Err(error) => json!({"error": format_error(&*error)}),
        };
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn answer_call(
    app: &App,
    view: &mut Option<AgentView>,
    line: &str,
) -> Result<Option<AgentSnapshot>, Box<dyn Error + Send + Sync>> {
    let Call { method, version, settings_file } = serde_json::from_str(line)?;
    let view = view.get_or_insert_with(|| {
        let files = agent_hooks::list_dsh_settings_files(settings_file.as_deref());
        let settings =
            files.iter().fold(app.settings.clone(), |settings, path| settings.with_host_file(path));
        AgentView::new("dsh", app.store.clone(), settings, app.home.data.join("dsh-page.json"))
    });
    match method {
        Method::View => {}
        Method::SetAuto { enabled } => view.set_auto(enabled)?,
        Method::Clear => view.clear_rows()?,
    }
    view.build_snapshot(version.as_deref())
}
