//! Races the panel, the approver and the host's prompt for one request.

use std::{ffi::OsString, fmt, future, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use approval_core::{AbortSignal, Answer, AnswerFuture, Answerer, Decision, Question};
use tokio::time::sleep;

use crate::{
    approver::run_approver,
    listener::wait_for_submission,
    notification::Notification,
    presence,
    request::WaitingRequest,
    settings::{InboxSettings, NotifySettings},
};

/// Takes answers from the panel and the approver command. It logs nothing: the caller logs the
/// [`Decision`] before it takes effect, as [`Service`](approval_core::Service) does.
///
/// As an [`Answerer`], it is [`wait_without_prompt`](Self::wait_without_prompt).
#[derive(Clone)]
pub struct Inbox {
    directory: PathBuf,
    load_settings: Arc<dyn Fn() -> InboxSettings + Send + Sync>,
    notification_command: Option<Vec<OsString>>,
    has_remote_panel: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Inbox {
    /// An inbox whose sockets are in `directory`. Any process that can access the directory can
    /// answer, so it is given mode 0700. `load_settings` is called for each request.
    pub fn new(
        directory: impl Into<PathBuf>,
        load_settings: impl Fn() -> InboxSettings + Send + Sync + 'static,
    ) -> Self {
        Self {
            directory: directory.into(),
            load_settings: Arc::new(load_settings),
            notification_command: None,
            has_remote_panel: Arc::new(|| false),
        }
    }

    /// Sends notifications from a detached process instead of a task, so that they outlive a
    /// short-lived caller. `command` must read a [`Notification`] as JSON from stdin and send it.
    #[must_use]
    pub fn with_notification_command(
        self,
        command: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self { notification_command: Some(command.into_iter().map(Into::into).collect()), ..self }
    }

    /// Makes [`is_panel_running`](Self::is_panel_running) true whenever `has_remote_panel` is, for a
    /// relay that connects this inbox to a panel on another machine.
    #[must_use]
    pub fn with_remote_panel(
        self,
        has_remote_panel: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { has_remote_panel: Arc::new(has_remote_panel), ..self }
    }

    /// Whether [`wait_without_prompt`](Self::wait_without_prompt) would notify or wait.
    pub fn is_configured(&self) -> bool {
        let settings = (self.load_settings)();
        settings.approver.is_some() || settings.wait_ms > 0 || settings.notify.is_enabled()
    }

    /// Whether a [`PanelPresence`](crate::PanelPresence) is held for this inbox's directory.
    pub fn is_panel_running(&self) -> bool {
        presence::is_panel_running(&self.directory) || (self.has_remote_panel)()
    }

    /// Waits for an answer while the host's own prompt is open. It has no timeout: drop the future
    /// when the host answers, which closes the socket and kills the approver.
    pub async fn wait_for_answer(&self, request: WaitingRequest) -> Decision {
        match self.race_sources(&request, future::pending()).await {
            Some(decision) => decision,
            None => future::pending().await,
        }
    }

    /// Waits for an answer when the host has no prompt open: while the approver runs, and for at
    /// least [`InboxSettings::wait_ms`]. With neither configured, it only sends the notification.
    pub async fn wait_without_prompt(&self, request: WaitingRequest) -> Option<Decision> {
        self.race_sources(&request, future::ready(())).await
    }

    /// An answerer that consults `prompt` and this inbox at once. The first answer wins and the
    /// other future is dropped. If `prompt` passes, the wait continues as without a prompt.
    pub fn race(&self, prompt: Arc<dyn Answerer>) -> RacingAnswerer {
        RacingAnswerer { inbox: self.clone(), prompt }
    }

    async fn race_sources(
        &self,
        request: &WaitingRequest,
        prompt_closed: impl Future<Output = ()>,
    ) -> Option<Decision> {
        let settings = (self.load_settings)();
        let panel_timeout = sleep(Duration::from_millis(settings.wait_ms));
        let from_approver = async {
            if let Some(approver) = &settings.approver {
                match run_approver(approver, request).await {
                    Ok(decision) => return Some(decision),
                    Err(error) => {
                        tracing::warn!(id = %request.id, %error, "the approver gave no answer");
                    }
                }
            }
            prompt_closed.await;
            if settings.wait_ms > 0 {
                panel_timeout.await;
            }
            None
        };
        let from_panel = async {
            match wait_for_submission(&self.directory, request).await {
                Ok(decision) => decision,
                Err(error) => {
                    tracing::warn!(directory = ?self.directory, %error, "cannot listen for the panel");
                    future::pending().await
                }
            }
        };
        self.start_notification(&settings.notify, request);
        tokio::select! {
            biased;
            decision = from_approver => decision,
            decision = from_panel => Some(decision),
        }
    }

    fn start_notification(&self, destinations: &NotifySettings, request: &WaitingRequest) {
        if !destinations.is_enabled() {
            return;
        }
        let notification = Notification::new(destinations.clone(), request);
        if let Some(command) = &self.notification_command {
            if let Err(error) = notification.delegate_to(command) {
                tracing::warn!(%error, "cannot start the notification command");
            }
            return;
        }
        tokio::spawn(async move {
            if let Err(error) = notification.send().await {
                tracing::warn!(?error, "the notification was not delivered");
            }
        });
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").field("directory", &self.directory).finish_non_exhaustive()
    }
}

impl Answerer for Inbox {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            if !self.is_configured() {
                return Ok(Answer::Pass);
            }
            let decision = self.wait_without_prompt(WaitingRequest::from_question(question)).await;
            Ok(decision.map_or(Answer::Pass, Answer::Decide))
        })
    }
}

/// The answerer that [`Inbox::race`] returns.
pub struct RacingAnswerer {
    inbox: Inbox,
    prompt: Arc<dyn Answerer>,
}

impl fmt::Debug for RacingAnswerer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RacingAnswerer").field("inbox", &self.inbox).finish_non_exhaustive()
    }
}

impl Answerer for RacingAnswerer {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            let prompt_closed = AbortSignal::new();
            let mut from_inbox = pin!(async {
                let request = WaitingRequest::from_question(question);
                self.inbox.race_sources(&request, prompt_closed.aborted()).await
            });
            let decision = tokio::select! {
                biased;
                answer = self.prompt.answer(question) => match answer? {
                    Answer::Decide(decision) => Some(decision),
                    Answer::Pass => {
                        prompt_closed.abort();
                        from_inbox.await
                    }
                },
                decision = &mut from_inbox => decision,
            };
            Ok(decision.map_or(Answer::Pass, Answer::Decide))
        })
    }
}
