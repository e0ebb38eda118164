//! Restrictions that are kept outside a session's log.

use std::{collections::BTreeSet, time::Duration};

use approval_core::{Restriction, SessionId};

use crate::{
    database::Database,
    error::DatabaseError,
    runtime::{block_on, get_runtime},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// The stored name: the type of the event that logs the restriction.
fn format_name(restriction: Restriction) -> String {
    restriction.to_payload().name().to_owned()
}

/// On an error, the restriction applies in this process, which keeps trying to store it.
pub(crate) fn save_restriction(
    database: &Database,
    id: &SessionId,
    restriction: Restriction,
) -> Result<(), DatabaseError> {
    let (database, entry) = (database.clone(), (id.clone(), restriction));
    let result = block_on(insert_restriction(&database, &entry));
    if result.is_err() && database.unsaved_restrictions.lock().insert(entry.clone()) {
        get_runtime()?.spawn(async move {
            let is_unsaved = || database.unsaved_restrictions.lock().contains(&entry);
            while is_unsaved() && insert_restriction(&database, &entry).await.is_err() {
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
            database.unsaved_restrictions.lock().remove(&entry);
        });
    }
    result
}

async fn insert_restriction(
    database: &Database,
    (id, restriction): &(SessionId, Restriction),
) -> Result<(), DatabaseError> {
    let insert =
        "INSERT INTO countersign_restrictions VALUES (sha256($1), $2) ON CONFLICT DO NOTHING";
    database.query(insert, &[&id.as_str().as_bytes(), &format_name(*restriction)]).await.map(drop)
}

pub(crate) fn clear_restriction(
    database: &Database,
    id: &SessionId,
    restriction: Restriction,
) -> Result<(), DatabaseError> {
    database.unsaved_restrictions.lock().remove(&(id.clone(), restriction));
    let delete = "DELETE FROM countersign_restrictions WHERE id_hash = sha256($1) AND name = $2";
    block_on(database.query(delete, &[&id.as_str().as_bytes(), &format_name(restriction)]))
        .map(drop)
}

pub(crate) fn load_restrictions(
    database: &Database,
    id: &SessionId,
) -> Result<BTreeSet<Restriction>, DatabaseError> {
    // Read first, since an entry is removed once its row exists.
    let unsaved = database.unsaved_restrictions.lock().clone();
    let select = "SELECT name FROM countersign_restrictions WHERE id_hash = sha256($1)";
    let rows = block_on(database.query(select, &[&id.as_str().as_bytes()]))?;
    let is_stored = |restriction: &Restriction| {
        unsaved.contains(&(id.clone(), *restriction))
            || rows.iter().any(|row| row.get::<_, &str>(0) == format_name(*restriction))
    };
    Ok(Restriction::ALL.iter().copied().filter(is_stored).collect())
}
