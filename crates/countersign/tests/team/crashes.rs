//! Kills servers, machines' processes and PostgreSQL at random, under load.

use std::{
    fs,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use approval_core::{
    Decider, Header, Outcome, Payload, Place, Request, RequestId, Seq, Service, testing,
};
use fastrand::Rng;
use session_log::{Resume, Store};
use session_log_postgres::PostgresStore;

use crate::harness::{ChildGuard, Machine, Team};

const ROUND_COUNT: usize = 12;

/// Ends the load when the test ends, also by a panic.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Writes and sends logs with processes that are each killed after a random time.
fn load_machine(machine: &Machine, mut random: Rng, is_stopped: &AtomicBool) {
    while !is_stopped.load(Ordering::Relaxed) {
        let review = machine.sandbox.command(&[&["review"][..], &["ls"; 30]].concat());
        let _processes = [review, machine.create_command(&["log", "push"])].map(|mut command| {
            ChildGuard(
                command
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            )
        });
        thread::sleep(Duration::from_millis(random.u64(20..600)));
    }
}

/// Competes with other writers for one session, and returns the requests that were granted.
fn load_store(store: &PostgresStore, is_stopped: &AtomicBool) -> Vec<RequestId> {
    let service = Service::new(Default::default());
    service.add(Place::PERSON, testing::Always::decides(Outcome::AllowedOnce, Decider::Human));
    let mut granted = Vec::new();
    while !is_stopped.load(Ordering::Relaxed) {
        let header = Header::new("shared".into(), store.now());
        if let Ok(session) = store.open_or_create(header, Resume::default())
            && session.start_turn().is_ok()
        {
            for _ in 0..5 {
                let ruling =
                    futures::executor::block_on(service.request(&session, Request::new("bash")));
                granted.extend(ruling.map(|ruling| ruling.decided().id.clone()));
                thread::sleep(Duration::from_millis(20));
            }
        }
        thread::sleep(Duration::from_millis(30));
    }
    granted
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_acknowledged_event_or_grant_is_lost_or_doubled() {
    let team = Team::start();
    let mut instances = [(); 2].map(|()| Some(team.start_instance(&[])));
    let urls = instances.each_ref().map(|instance| instance.as_ref().unwrap().url.clone());
    let machines =
        [0, 1].map(|index| team.create_machine(&format!("machine{index}"), &urls[index], 0));
    let stores = [(); 3].map(|()| PostgresStore::connect(&team.database_url).unwrap());
    let (is_stopped, mut random) = (&AtomicBool::new(false), Rng::with_seed(1));
    let granted: Vec<RequestId> = thread::scope(|scope| {
        let stop = StopOnDrop(is_stopped);
        for machine in &machines {
            let random = random.fork();
            scope.spawn(move || load_machine(machine, random, is_stopped));
        }
        let writers = stores.each_ref().map(|store| scope.spawn(|| load_store(store, is_stopped)));
        for round in 0..ROUND_COUNT {
            thread::sleep(Duration::from_millis(random.u64(200..700)));
            match round % 4 {
                index @ (0 | 1) => {
                    instances[index] = None;
                    instances[index] = Some(
                        team.start_instance_at(urls[index].trim_start_matches("http://"), &[]),
                    );
                }
                2 => drop(team.run_sql(
                    "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'",
                )),
                _ => team.postgres.crash().and_then(|()| team.postgres.resume()).unwrap(),
            }
        }
        drop(stop);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });

    // A finished log that was acknowledged is not sent again, so a loss would remain.
    for (index, machine) in machines.iter().enumerate() {
        let output = machine.push_logs();
        assert_eq!(output.code, Some(0), "{output:?}");
        let texts: Vec<_> = machine
            .sandbox
            .list_logs()
            .iter()
            .map(|path| fs::read_to_string(path).unwrap())
            .collect();
        let lines = texts.iter().flat_map(|text| text.split_inclusive('\n').skip(1));
        let mut expected: Vec<_> = lines.filter_map(|line| line.strip_suffix('\n')).collect();
        expected.sort_unstable();
        let stored = team.run_sql(&format!(
            "SELECT line FROM countersign_events JOIN countersign_sessions ON session = key \
             WHERE machine = 'machine{index}' ORDER BY line"
        ));
        assert!(!expected.is_empty() && stored.lines().eq(expected), "machine{index}");
    }
    // Two writers at once would break the checksum chain or the order of the turns.
    let verified = team.run_command(&["log", "verify"]);
    assert_eq!(verified.code, Some(0), "{verified:?}");
    let events = stores[0].read_events(&"shared".into(), Seq(0), usize::MAX).unwrap();
    let count_grants = |id: &RequestId| {
        let is_grant = |payload: &Payload| matches!(payload, Payload::Decided(decided) if decided.id == *id && decided.outcome == Outcome::AllowedOnce);
        events.iter().filter(|event| is_grant(&event.payload)).count()
    };
    assert!(!granted.is_empty() && granted.iter().all(|id| count_grants(id) == 1));
}
