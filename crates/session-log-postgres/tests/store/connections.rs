//! TLS, migrations, and use from async code.

use std::thread;

use approval_core::{ApprovalPolicy, Outcome};
use postgres_fixture::Postgres;
use session_log::{LogLocation, Resume, Store};
use session_log_postgres::{DatabaseError, PostgresStore};

use crate::{create_session, request_grant, start_store};

#[test]
fn an_error_does_not_contain_the_password() {
    let error =
        PostgresStore::connect("postgres://app:Dummy123pw@127.0.0.1/db?sslmode=maybe").unwrap_err();
    assert!(
        matches!(error, DatabaseError::Config(_)) && !format!("{error:?}").contains("Dummy123pw"),
        "{error:?}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_verifies_the_certificate_and_the_host_name() {
    let (server, url, _) = start_store();
    assert!(PostgresStore::connect(&format!("{url}?sslmode=require")).is_err());
    let request = "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout server.key -out server.crt -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    server.run_program("/usr/bin/openssl", &request.split(' ').collect::<Vec<_>>()).unwrap();
    server.run_sql(&url, "ALTER SYSTEM SET ssl = on").unwrap();
    server.crash().and_then(|()| server.resume()).unwrap();

    let root = format!("sslrootcert={}", server.data_directory().join("server.crt").display());
    let store = PostgresStore::connect(&format!("{url}?sslmode=verify-full&{root}")).unwrap();
    let _session = create_session(&store, "a");
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'countersign'";
    assert_eq!(server.run_sql(&url, encrypted).unwrap(), "t");
    assert!(PostgresStore::connect(&format!("{url}?sslmode=require")).is_err());
    assert!(
        PostgresStore::connect(&format!("{}?{root}", url.replace("127.0.0.1", "localhost")))
            .is_err()
    );
    assert!(PostgresStore::connect(&url).is_ok());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn concurrent_migrations_succeed_and_a_newer_schema_is_refused() {
    let server = Postgres::start().unwrap();
    let url = server.create_database().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| PostgresStore::connect(&url).unwrap());
        }
    });
    server.run_sql(&url, "INSERT INTO countersign_migrations VALUES ('sessions', 99)").unwrap();
    assert!(matches!(
        PostgresStore::connect(&url),
        Err(DatabaseError::NewerSchema { found: 99, .. })
    ));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_schema_1_opens_and_resumes() {
    let server = Postgres::start().unwrap();
    let url = server.create_database().unwrap();
    server.run_sql(&url, include_str!("fixtures/schema-1.sql")).unwrap();
    let store = PostgresStore::connect(&url).unwrap();
    assert_eq!(
        store.verify_log(&LogLocation::File("laptop:stored".into())).unwrap().state.events(),
        1
    );
    let session = store.resume(&"stored".into(), Resume::default()).unwrap();
    assert_eq!(session.state().overrides().approval, Some(ApprovalPolicy::Never));
    session.start_turn().unwrap();
    assert_eq!(request_grant(&session).unwrap().outcome(), Outcome::Rejected);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn blocking_calls_work_inside_a_runtime() {
    let (_server, _, store) = start_store();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = runtime.spawn(async move {
        (0..100).for_each(|number| drop(create_session(&store, &number.to_string())));
        store.list().unwrap().len()
    });
    assert_eq!(runtime.block_on(task).unwrap(), 100);
}
