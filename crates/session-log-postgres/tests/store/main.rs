//! Tests against a throwaway PostgreSQL server. `cargo xtask postgres` runs them.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod connections;
mod replicas;
mod writers;

use approval_core::{Decider, Header, Outcome, Place, Request, Ruling, Service, Session, testing};
use futures_lite::future::block_on;
use postgres_fixture::Postgres;
use session_log::Store;
use session_log_postgres::PostgresStore;

fn start_store() -> (Postgres, String, PostgresStore) {
    let server = Postgres::start().unwrap();
    let url = server.create_database().unwrap();
    let store = PostgresStore::connect(&url).unwrap();
    (server, url, store)
}

fn create_session(store: &dyn Store, id: &str) -> Session {
    store.create(Header::new(id.into(), store.now())).unwrap()
}

fn request_grant(session: &Session) -> Result<Ruling, approval_core::Error> {
    let service = Service::new(Default::default());
    service.add(Place::PERSON, testing::Always::decides(Outcome::AllowedOnce, Decider::Human));
    block_on(service.request(session, Request::new("bash")))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_store_passes_the_conformance_suite() {
    let server = Postgres::start().unwrap();
    session_log::conformance::run(|| {
        PostgresStore::connect(&server.create_database().unwrap()).unwrap()
    });
}
