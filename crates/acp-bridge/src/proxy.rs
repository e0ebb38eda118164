//! The stdio proxy: the bridge between two pairs of real pipes.

mod lines;
mod outbox;

use std::{
    fs::File,
    io::{self, Read},
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::Duration,
};

use futures::future::BoxFuture;
use process_group::{StartError, SupervisedChild};
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::{runtime::Handle, sync::Notify, time};

use self::{
    lines::{Input as LineInput, read_lines},
    outbox::Outbox,
};
use crate::{
    bridge::{Bridge, Ports},
    host::Config,
    router::Input,
    wire::{MAX_LINE_BYTES, Side},
};

const TICK: Duration = Duration::from_millis(100);
/// How long an agent has to exit once its input has ended, not counting time spent on a slow editor.
const EXIT_TIMEOUT_TICKS: u32 = 20;
/// The same, counting that time.
const MAX_EXIT_TIMEOUT_TICKS: u32 = 80;
/// Grace period between SIGTERM and SIGKILL. That of [`process_group::supervise_descendants`] is
/// shorter, so that it can clean up first.
const SIGTERM_GRACE_PERIOD: Duration = Duration::from_secs(4);

/// The agent could not be started or supervised.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its program did not start.
    #[error("cannot start the agent {program:?}: {cause}")]
    Start {
        /// The program.
        program: std::ffi::OsString,
        /// The system's error.
        #[source]
        cause: io::Error,
    },
    /// The system refused a thread, a pipe or a signal handler.
    #[error("cannot supervise the agent: {0}")]
    System(#[from] io::Error),
}

impl From<StartError> for Error {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Spawn { program, source } => Self::Start { program, cause: source },
            StartError::System(error) => Self::System(error),
        }
    }
}

type Work = Box<dyn FnOnce(&Pipes, &Arc<Bridge>) + Send>;

struct Pipes {
    client: Outbox,
    agent: Outbox,
    runtime: Handle,
    /// The editor has disconnected, or the agent's output has ended.
    shutdown: Notify,
    agent_drained: Notify,
}

impl Pipes {
    fn get_outbox(&self, side: Side) -> &Outbox {
        match side {
            Side::Client => &self.client,
            Side::Agent => &self.agent,
        }
    }
}

impl Ports for Pipes {
    fn queue_output(&self, to: Side, lines: &mut Vec<u8>, is_relayed: bool) {
        self.get_outbox(to).push(lines, is_relayed);
    }

    fn deliver_output(&self, may_block: bool) {
        // Neither side may wait for a write to the other.
        let blocks_on_agent = may_block && !self.client.has_backlog();
        if blocks_on_agent {
            self.agent.deliver(true);
        } else {
            self.agent.deliver(false);
            self.client.deliver(may_block);
        }
    }

    fn spawn_task(&self, task: BoxFuture<'static, ()>) {
        self.runtime.spawn(task);
    }

    fn spawn_worker(&self, work: Box<dyn FnOnce() + Send>) {
        self.runtime.spawn_blocking(work);
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(time::sleep(duration))
    }
}

/// Runs `agent`, and relays between it and the editor that writes `input` and reads `output`.
/// Returns the code to exit with: the agent's own, or 128 plus the signal that ended it.
///
/// From here on this process passes its signals to the agent. When the proxy ends, so does the
/// agent's process group. To cover processes that leave the group, and this process being killed,
/// make `agent` a program that calls [`process_group::supervise_descendants`].
///
/// Reviews run on the calling runtime, and store calls on its blocking threads, so a slow store
/// delays only the session that waits for it. A thread may stay blocked on `input`.
pub async fn proxy(
    config: Config,
    mut agent: Command,
    input: File,
    output: File,
) -> Result<u8, Error> {
    agent.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = SupervisedChild::spawn(&mut agent, SIGTERM_GRACE_PERIOD)?;
    let (to_agent, from_agent) = child.take_pipes()?;
    let pipes = Arc::new(Pipes {
        client: Outbox::new(output),
        agent: Outbox::new(to_agent),
        runtime: Handle::current(),
        shutdown: Notify::new(),
        agent_drained: Notify::new(),
    });
    let bridge = Bridge::new(config, pipes.clone());
    let spawn_thread = |name: &str, work: Work| {
        let (pipes, bridge) = (pipes.clone(), bridge.clone());
        thread::Builder::new().name(name.into()).spawn(move || {
            let _runtime = pipes.runtime.enter();
            work(&pipes, &bridge);
        })
    };

    let polled_input = input.try_clone()?;
    spawn_thread("to-agent", Box::new(|pipes, _| pipes.agent.run_writer()))?;
    spawn_thread("to-editor", Box::new(|pipes, _| pipes.client.run_writer()))?;
    spawn_thread(
        "from-editor",
        Box::new(|pipes, bridge| {
            relay_lines(Side::Client, input, pipes, bridge);
            pipes.shutdown.notify_one();
            // The agent still gets the refusals of the requests that the editor left unanswered.
            bridge.wait_until_routed(Side::Client);
            bridge.wait_until_routed(Side::Agent);
            pipes.agent.close();
        }),
    )?;
    spawn_thread(
        "from-agent",
        Box::new(|pipes, bridge| {
            relay_lines(Side::Agent, from_agent, pipes, bridge);
            pipes.client.close();
            pipes.agent_drained.notify_one();
            pipes.shutdown.notify_one();
        }),
    )?;

    let code = child.wait_for_exit(wait_for_exit_timeout(&pipes, &polled_input)).await?;
    // What the agent wrote before it exited must still reach the editor.
    let max_ticks = if child.was_signalled() { EXIT_TIMEOUT_TICKS / 4 } else { u32::MAX };
    tokio::select! {
        () = pipes.agent_drained.notified() => {}
        () = wait_until_idle(&pipes.client, max_ticks) => {}
        () = child.wait_for_termination_signal() => {}
    }
    let close_logs = move || {
        for input in [Input::Disconnected(Side::Agent), Input::ShutDown] {
            bridge.handle_input(input);
            bridge.wait_until_idle();
        }
    };
    tokio::task::spawn_blocking(close_logs).await.map_err(io::Error::other)?;
    Ok(code)
}

fn relay_lines(from: Side, source: impl Read, pipes: &Pipes, bridge: &Arc<Bridge>) {
    read_lines(source, MAX_LINE_BYTES, |input| {
        match input {
            LineInput::Lines(lines) => {
                // No held line may be written after one that lacks its line feed.
                if !lines.ends_with(b"\n") {
                    bridge.wait_until_routed(from);
                }
                bridge.handle_input(Input::Lines(from, lines));
            }
            LineInput::TooLong(head) => bridge.handle_input(Input::OversizedLine(from, head)),
        }
        if !pipes.get_outbox(from.opposite()).flush() && from == Side::Agent {
            pipes.shutdown.notify_one();
        }
        pipes.get_outbox(from).wait_for_capacity();
        bridge.wait_for_capacity();
    });
    bridge.wait_until_routed(from);
    bridge.handle_input(Input::Disconnected(from));
}

/// Completes when the connection has ended and the agent has had its time to exit.
async fn wait_for_exit_timeout(pipes: &Pipes, input: &File) {
    // While the agent does not read, nor does the proxy, so it would never reach the end of `input`.
    let unread_disconnect = async {
        while !(pipes.agent.is_writing() && is_hung_up(input)) {
            time::sleep(10 * TICK).await;
        }
    };
    tokio::select! {
        () = pipes.shutdown.notified() => {}
        () = unread_disconnect => {}
    }
    wait_until_idle(&pipes.client, MAX_EXIT_TIMEOUT_TICKS).await;
}

/// Completes after `EXIT_TIMEOUT_TICKS` in which `outbox` was not writing, or else after `max_ticks`.
async fn wait_until_idle(outbox: &Outbox, max_ticks: u32) {
    let mut idle_ticks = 0;
    for _ in 0..max_ticks {
        time::sleep(TICK).await;
        idle_ticks += u32::from(!outbox.is_writing());
        if idle_ticks == EXIT_TIMEOUT_TICKS {
            return;
        }
    }
}

/// Whether the other end of `input` is closed, even if there is still something to read.
fn is_hung_up(input: &File) -> bool {
    let mut descriptors = [PollFd::new(input, PollFlags::IN)];
    rustix::event::poll(&mut descriptors, Some(&Timespec::default())).is_ok()
        && descriptors[0].revents().contains(PollFlags::HUP)
}
