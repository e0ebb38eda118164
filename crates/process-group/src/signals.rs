//! The signals that this process receives.

use std::{future, io, task::Poll};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

/// Receives a set of signals, which then no longer have their default effect.
#[derive(Debug)]
pub struct SignalListener(Vec<(Signal, unix::Signal)>);

impl SignalListener {
    pub fn new(signals: impl IntoIterator<Item = Signal>) -> io::Result<Self> {
        let listen =
            |signal: Signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        signals.into_iter().map(listen).collect::<io::Result<_>>().map(Self)
    }

    pub async fn receive_signal(&mut self) -> Signal {
        future::poll_fn(|context| {
            for (signal, listener) in &mut self.0 {
                if let Poll::Ready(Some(())) = listener.poll_recv(context) {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// Completes on SIGTERM, SIGINT or SIGHUP. From the first poll on, those no longer end the process.
pub async fn wait_for_shutdown_signal() -> io::Result<()> {
    SignalListener::new([Signal::TERM, Signal::INT, Signal::HUP])?.receive_signal().await;
    Ok(())
}
