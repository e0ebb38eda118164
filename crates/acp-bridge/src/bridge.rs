//! Performs the router's effects: sends its output, runs its store calls on worker threads, and runs
//! its requests through the service.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    mem,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Weak},
    time::Duration,
};

use approval_core::{Answer, AnswerFuture, Answerer, Event, Payload, Question, Session};
use futures::{
    FutureExt,
    channel::oneshot,
    executor,
    future::{self, BoxFuture, Either},
};
use parking_lot::{Condvar, Mutex};

use crate::{
    host::Config,
    logs::LogExecutor,
    router::{HostCall, Input, Router, StoreCall},
    store_call::{Job, LogKey, LogOperation, Reply, RequestKey},
    wire::Side,
};

/// How long a request waits for an update that it has overtaken.
const UPDATE_TIMEOUT: Duration = Duration::from_millis(750);
/// Past this many deferred bytes, or this many unwritten events, no more input is read.
const MAX_DEFERRED_BYTES: usize = 16 << 20;
const MAX_QUEUED_EVENT_COUNT: usize = 4096;

/// The threads, timers and pipes that the bridge uses.
pub trait Ports: Send + Sync {
    /// Takes whole lines out of `lines`, without blocking. If `is_relayed`, the caller is the thread
    /// that read them from the other side, and writes them itself.
    fn queue_output(&self, to: Side, lines: &mut Vec<u8>, is_relayed: bool);

    /// Starts writing the lines that are not relayed. It may use this thread if `may_block`.
    fn deliver_output(&self, may_block: bool);

    fn spawn_task(&self, task: BoxFuture<'static, ()>);

    /// Runs `work` on a thread that may block.
    fn spawn_worker(&self, work: Box<dyn FnOnce() + Send>);

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;
}

pub struct Bridge {
    /// Output is queued under this lock, so that it leaves in the order in which it was decided.
    state: Mutex<State>,
    /// Notified after each input and each store call.
    progress: Condvar,
    config: Config,
    logs: LogExecutor,
    ports: Arc<dyn Ports>,
    /// For each log, the request whose `approval/asked` is being written, and who waits for that.
    starting: Mutex<HashMap<LogKey, (RequestKey, oneshot::Sender<()>)>>,
}

struct State {
    router: Router,
    /// The store calls of each family that has a worker.
    queues: HashMap<Arc<str>, VecDeque<StoreCall>>,
    queued_event_count: usize,
}

impl State {
    /// Returns the call's family if that needs a new worker.
    fn enqueue_call(&mut self, call: StoreCall) -> Option<Arc<str>> {
        self.queued_event_count += count_appended_events(&call);
        let queue = match self.queues.entry(call.family.clone()) {
            Entry::Occupied(queue) => queue.into_mut(),
            Entry::Vacant(entry) => {
                let family = entry.key().clone();
                entry.insert(VecDeque::from([call]));
                return Some(family);
            }
        };
        // One write for all that arrived during the previous one lets a slow store keep up.
        match (queue.back_mut(), call) {
            (
                Some(StoreCall { log, operation: LogOperation::Append { agent_events }, .. }),
                StoreCall {
                    log: next_log,
                    operation: LogOperation::Append { agent_events: more },
                    ..
                },
            ) if *log == next_log => agent_events.extend(more),
            (_, call) => queue.push_back(call),
        }
        None
    }

    /// The next call of `family`. If there is none, its worker must end.
    fn dequeue_call(&mut self, family: &str) -> Option<StoreCall> {
        let call = self.queues.get_mut(family)?.pop_front();
        match &call {
            Some(call) => self.queued_event_count -= count_appended_events(call),
            None => drop(self.queues.remove(family)),
        }
        call
    }
}

fn count_appended_events(call: &StoreCall) -> usize {
    if let LogOperation::Append { agent_events } = &call.operation { agent_events.len() } else { 0 }
}

impl Bridge {
    pub fn new(config: Config, ports: Arc<dyn Ports>) -> Arc<Self> {
        let router = Router::new(&config, config.host.home_directory());
        Arc::new_cyclic(|bridge: &Weak<Self>| {
            let bridge = bridge.clone();
            let observer = move |log, event: &Event| {
                if let Some(bridge) = bridge.upgrade() {
                    bridge.observe_event(log, event);
                }
            };
            Self {
                state: Mutex::new(State { router, queues: HashMap::new(), queued_event_count: 0 }),
                progress: Condvar::new(),
                logs: LogExecutor::new(config.clone(), Arc::new(observer)),
                config,
                ports,
                starting: Mutex::default(),
            }
        })
    }

    /// Routes `input` and starts its effects. It never waits for a store or a pipe.
    pub fn handle_input(self: &Arc<Self>, input: Input<'_>) {
        self.apply_input(input);
        self.ports.deliver_output(false);
    }

    /// Blocks while the store is so far behind that more input would exceed the memory limits.
    pub fn wait_for_capacity(&self) {
        self.progress.wait_while(&mut self.state.lock(), |state| {
            state.router.deferred_byte_count() > MAX_DEFERRED_BYTES
                || state.queued_event_count > MAX_QUEUED_EVENT_COUNT
        });
    }

    /// Blocks until every line from `side` has been routed, and its output queued.
    pub fn wait_until_routed(&self, side: Side) {
        self.progress.wait_while(&mut self.state.lock(), |state| state.router.has_held_lines(side));
    }

    /// Blocks until no line is held and no store call is left.
    pub fn wait_until_idle(&self) {
        self.progress.wait_while(&mut self.state.lock(), |state| {
            let has_held_lines = |side| state.router.has_held_lines(side);
            !state.queues.is_empty() || has_held_lines(Side::Agent) || has_held_lines(Side::Client)
        });
    }

    fn apply_input(self: &Arc<Self>, input: Input<'_>) {
        let reading_side = if let Input::Lines(side, _) = input { Some(side) } else { None };
        let mut state = self.state.lock();
        let effects = state.router.handle_input(input);
        for (to, lines) in
            [(Side::Agent, &mut effects.to_agent), (Side::Client, &mut effects.to_client)]
        {
            if !lines.is_empty() {
                self.ports.queue_output(to, lines, reading_side == Some(to.opposite()));
            }
        }
        let (host_calls, timers) =
            (mem::take(&mut effects.host_calls), mem::take(&mut effects.timers));
        let store_calls = mem::take(&mut effects.store_calls);
        let families: Vec<_> =
            store_calls.into_iter().filter_map(|call| state.enqueue_call(call)).collect();
        drop(state);
        self.progress.notify_all();

        for call in host_calls {
            match call {
                HostCall::Warn(text) => self.config.host.warn(&text),
                HostCall::AgentIs(name) => self.config.host.agent_is(&name),
                HostCall::Rerouted => self.config.host.rerouted(),
            }
        }
        for family in families {
            let bridge = self.clone();
            self.ports.spawn_worker(Box::new(move || bridge.run_worker(&family)));
        }
        for key in timers {
            let bridge = self.clone();
            let on_timeout = move |()| bridge.handle_input(Input::UpdateTimeout(key));
            self.ports.spawn_task(self.ports.sleep(UPDATE_TIMEOUT).map(on_timeout).boxed());
        }
    }

    /// Performs the store calls of `family` until none is left.
    fn run_worker(self: &Arc<Self>, family: &str) {
        loop {
            let call = self.state.lock().dequeue_call(family);
            self.progress.notify_all();
            // Only a worker that has given up its queue may block on a pipe.
            self.ports.deliver_output(call.is_none());
            let Some(StoreCall { log, operation, continuation, .. }) = call else { return };
            let reply = panic::catch_unwind(AssertUnwindSafe(|| self.perform_call(log, operation)))
                .unwrap_or_else(|_| Reply {
                    error: Some("the store panicked".into()),
                    ..Reply::default()
                });
            if let Some(continuation) = continuation {
                self.apply_input(Input::StoreReply(continuation, reply));
            }
        }
    }

    fn perform_call(self: &Arc<Self>, key: LogKey, operation: LogOperation) -> Reply {
        let (mut reply, started) = self.logs.execute(key, operation);
        if let Some((log, job)) = started {
            if let Some(status) = reply.status.take() {
                self.handle_input(Input::RequestStarting(job.key, status));
            }
            self.start_job(key, log, *job);
        }
        reply
    }

    /// Runs `job` on this thread until it is logged as asked, so that no later store call of its
    /// family overtakes that. The rest runs as a task.
    fn start_job(self: &Arc<Self>, log_key: LogKey, log: Session, job: Job) {
        let Job { key, request, is_self_explanatory, accepts_remote_answer, .. } = job;
        let mut person: Arc<dyn Answerer> =
            Arc::new(EditorPrompt { bridge: self.clone(), key, is_self_explanatory });
        if accepts_remote_answer {
            person = self.config.host.wrap_editor_prompt(person);
        }
        let bridge = self.clone();
        let task = async move {
            let ruling = bridge.config.service.request_with(&log, request, &*person).await;
            // The executor's handle must be the last, since closing a log blocks.
            drop(log);
            let ruling = ruling.map_err(|error| error.to_string());
            bridge.handle_input(Input::Settled(key, ruling.as_ref().map_err(String::as_str)));
        };
        let (sender, asked) = oneshot::channel();
        self.starting.lock().insert(log_key, (key, sender));
        if let Either::Right((_, task)) = executor::block_on(future::select(task.boxed(), asked)) {
            self.ports.spawn_task(task);
        }
        self.starting.lock().remove(&log_key);
    }

    fn observe_event(self: &Arc<Self>, log: LogKey, event: &Event) {
        match &event.payload {
            Payload::Asked(asked) => {
                // Dropping the sender wakes `start_job`.
                let starting = self.starting.lock().remove(&log);
                if let Some((key, _sender)) = starting {
                    self.handle_input(Input::Asked(key, &asked.id));
                }
            }
            Payload::ReviewStart(review) => {
                self.handle_input(Input::ReviewStarted { id: &review.id, model: &review.model });
            }
            _ => {}
        }
    }
}

/// The editor, as the last answerer of one request.
struct EditorPrompt {
    bridge: Arc<Bridge>,
    key: RequestKey,
    is_self_explanatory: bool,
}

impl Answerer for EditorPrompt {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            let mut remarks = question.remarks();
            // The person can see that a plan or a question is theirs, and knows that Auto is off.
            remarks.referral.take_if(|referral| {
                question.request().action.is_none()
                    || self.is_self_explanatory && question.person_only() == Some(&referral.reason)
            });
            let (sender, decision) = oneshot::channel();
            self.bridge.handle_input(Input::Forward(self.key, &remarks, sender));
            Ok(decision.await.map_or(Answer::Pass, Answer::Decide))
        })
    }
}
