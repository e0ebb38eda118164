//! `countersign panel`.

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    process::ExitCode,
    sync::Arc,
    thread,
};

use anyhow::Context;
use approval_inbox::{Notification, PanelPresence, SocketQueue};
use approval_panel::{Panel, PanelConfig, PublicUrl, TokenAccess};
use rustix::fs::{FileType, fstat};
use tokio::net::TcpListener;

use crate::{
    app::{self, App},
    diagnostics,
};

/// Answer waiting requests and watch decisions in a web page
///
/// The first line printed is the page's address. It holds a token that is new on every run, and
/// that can approve actions.
#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// The URL at which your own TLS proxy or tailnet exposes that port; also prints a QR code
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// `notify` makes this the detached process that sends the notification on standard input.
    #[arg(hide = true, value_parser = ["notify"])]
    mode: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = app::create_runtime()?;
    if args.mode.is_some() {
        let notification: Notification = serde_json::from_reader(io::stdin().lock())
            .context("cannot read a notification from standard input")?;
        runtime.block_on(notification.send())?;
    } else {
        runtime.block_on(serve_panel(args, App::new()?))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve_panel(args: Args, app: App) -> anyhow::Result<()> {
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener
        .with_context(|| format!("cannot listen on port {port}, so choose another with --port"))?;
    let user_name = uzers::get_current_username().map(|name| name.to_string_lossy().into_owned());
    let access = TokenAccess::new(listener.local_addr()?.port())
        .context("cannot generate a token")?
        .with_public_url(args.public_url)
        .with_responder_name(user_name);
    // The logs can still be read where the data directory is read-only.
    let _presence = PanelPresence::announce(&app.home.inbox())
        .inspect_err(|error| tracing::warn!(%error, "cannot announce the panel to hooks"));
    print_addresses(&access)?;

    let panel = Panel::new(PanelConfig {
        store: app.store.clone(),
        queue: Arc::new(SocketQueue::new(app.home.inbox())),
        settings: app.settings.clone(),
        surroundings: app.read_surroundings(),
        state_path: app.home.data.join("panel.json"),
    });
    // The logs are read while the browser starts.
    let loader = panel.clone();
    tokio::task::spawn_blocking(move || loader.preload_logs());
    if !args.no_open {
        let url = access.format_launch_url();
        // Some launchers run for as long as the browser does.
        thread::spawn(move || {
            // The error quotes the command line, which holds the ticket.
            if open::that(url).is_err() {
                diagnostics::print_error("cannot start a browser; open the address yourself");
            }
        });
    }
    Ok(axum::serve(listener, access.protect(panel.into_router())).await?)
}

fn print_addresses(access: &TokenAccess) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let mut text = access.format_local_url() + "\n";
    text.extend(access.format_public_url().map(|url| url + "\n"));
    // The screen recognizes the token in a file as text, but not as a QR code.
    if FileType::from_raw_mode(fstat(&stdout)?.st_mode) != FileType::RegularFile {
        text.extend(access.render_qr_code().map(|code| code + "\n"));
    }
    stdout.write_all(text.as_bytes())?;
    let advice =
        "The panel is at the address above. Whoever has it can approve actions. Ctrl-C stops it.";
    if let Err(error) = writeln!(io::stderr(), "{advice}") {
        tracing::debug!(%error, "cannot write to standard error");
    }
    Ok(())
}
