//! Tells the person that a request waits: on the desktop, or by an HTTP POST.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use approval_core::text::{clip, visible_line};
use reqwest::{Client, redirect};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{process::Command, time::timeout};
use url::Host;

use crate::{
    request::WaitingRequest,
    settings::{NotifySettings, WebhookUrl},
};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_NAME_BYTES: usize = 60;
const MAX_LINE_BYTES: usize = 300;

/// A notification and its destinations. It holds no nonce, token or unmasked credential.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notification {
    destinations: NotifySettings,
    title: String,
    message: String,
}

/// A notification was not delivered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotificationError {
    /// The desktop's notification program could not be run, or timed out.
    #[error("cannot run the desktop's notification program")]
    DesktopProgram(#[from] io::Error),
    /// That program failed.
    #[error("the desktop's notification program ended with {0}")]
    DesktopStatus(ExitStatus),
    /// The POST failed. The error does not hold the URL.
    #[error("cannot POST the notification")]
    Http(#[source] reqwest::Error),
}

impl Notification {
    pub(crate) fn new(destinations: NotifySettings, request: &WaitingRequest) -> Self {
        let format_line = |text: &str, limit| visible_line(&clip(text, limit)).into_owned();
        let agent = format_line(request.agent.as_deref().unwrap_or("An agent"), MAX_NAME_BYTES);
        let project = request.workspace.as_deref().and_then(|path| Path::new(path).file_name());
        let project = project.map(|name| format_line(&name.to_string_lossy(), MAX_NAME_BYTES));
        let location = project.map(|name| format!(" in {name}")).unwrap_or_default();
        let lines = [&request.summary].into_iter().chain(request.remarks.first());
        let lines: Vec<_> = lines.map(|line| format_line(line, MAX_LINE_BYTES)).collect();
        Self {
            destinations,
            title: format!("Countersign: {agent} needs approval{location}"),
            message: lines.join("\n"),
        }
    }

    /// Sends it to every destination at once. Each has ten seconds.
    pub async fn send(&self) -> Result<(), NotificationError> {
        let (desktop, webhook) = tokio::join!(
            async { if self.destinations.desktop { self.show_on_desktop().await } else { Ok(()) } },
            async {
                let Some(url) = &self.destinations.url else { return Ok(()) };
                self.post_to(url)
                    .await
                    .map_err(|error| NotificationError::Http(error.without_url()))
            },
        );
        desktop.and(webhook)
    }

    /// Starts `command` in its own process group, with this notification as JSON on its stdin.
    pub(crate) fn delegate_to(&self, command: &[OsString]) -> io::Result<()> {
        let (program, arguments) =
            command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let (reader, mut writer) = io::pipe()?;
        Command::new(program)
            .args(arguments)
            .current_dir("/")
            .process_group(0)
            .stdin(reader)
            // The host waits for a hook's output pipes to close.
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        // The text is clipped to less than a pipe's capacity, so this does not block.
        writer.write_all(&serde_json::to_vec(self)?)
    }

    async fn show_on_desktop(&self) -> Result<(), NotificationError> {
        let mut command;
        if cfg!(target_os = "macos") {
            const SCRIPT: &str = "on run argv\n\
                display notification (item 2 of argv) with title (item 1 of argv)\n\
                end run";
            command = Command::new("osascript");
            command.args(["-e", SCRIPT, &self.title, &self.message]);
        } else {
            // `notify-send` interprets backslash escapes in the body, and the server reads it as markup.
            let body = escape_markup(&self.message).replace('\\', r"\\");
            command = Command::new("notify-send");
            command.args(["--app-name=Countersign", "--", &self.title, &body]);
        }
        command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        let status =
            timeout(DELIVERY_TIMEOUT, command.status()).await.map_err(io::Error::from)??;
        if status.success() { Ok(()) } else { Err(NotificationError::DesktopStatus(status)) }
    }

    /// One request serves both: Slack reads `text`, and the headers make ntfy read the other keys.
    async fn post_to(&self, WebhookUrl(url): &WebhookUrl) -> reqwest::Result<()> {
        let mut builder =
            Client::builder().redirect(redirect::Policy::none()).timeout(DELIVERY_TIMEOUT);
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if is_loopback {
            builder = builder.no_proxy();
        }
        let Self { title, message, .. } = self;
        let body = json!({
            "text": escape_markup(&format!("{title}\n{message}")),
            "mrkdwn": false,
            // A preview would fetch a URL from a command that nobody has approved.
            "unfurl_links": false,
            "unfurl_media": false,
            "title": title,
            "message": message,
        });
        let request = (builder.build()?.post(url.clone()))
            .header("X-Template", "yes")
            .header("X-Title", "{{.title}}")
            .header("X-Message", "{{.message}}");
        request.json(&body).send().await?.error_for_status()?;
        Ok(())
    }
}

fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
