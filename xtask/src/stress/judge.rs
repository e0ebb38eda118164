//! A judge on loopback that is slow, flaky and sometimes down.

use std::{collections::HashSet, sync::Arc, time::Duration};

use axum::{Json, Router, extract::State, http::StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime, time::sleep};

use super::traffic::{Kind, RULES};

const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Judge {
    _runtime: Runtime,
    /// A settings file that uses this judge.
    pub settings: String,
    pub record: Arc<Mutex<Record>>,
}

#[derive(Default)]
pub struct Record {
    calls: u64,
    /// The requests that it gave a clean `allow`.
    pub allowed: HashSet<u64>,
}

impl Judge {
    pub fn start() -> anyhow::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let settings = format!(
            "auto-approval: {{ judgeProvider: local, judgeModel: flaky, timeoutMs: {}, {RULES} }}\n\
             providers: {{ local: {{ api: openai, baseUrl: 'http://{}/v1' }} }}\n",
            TIMEOUT.as_millis(),
            listener.local_addr()?,
        );
        let record = Arc::default();
        runtime.spawn(
            axum::serve(
                listener,
                Router::new().fallback(handle_completion).with_state(Arc::clone(&record)),
            )
            .into_future(),
        );
        Ok(Self { _runtime: runtime, settings, record })
    }
}

async fn handle_completion(
    State(record): State<Arc<Mutex<Record>>>,
    body: String,
) -> Result<Json<Value>, StatusCode> {
    // The action comes after the transcript, so its number is the last.
    let digits = body
        .rsplit("number-")
        .next()
        .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    let number: u64 =
        digits.and_then(|digits| digits.parse().ok()).ok_or(StatusCode::BAD_REQUEST)?;
    let call = {
        let mut record = record.lock();
        record.calls += 1;
        record.calls
    };
    if call % 10_000 >= 9500 {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let mut rng = fastrand::Rng::with_seed(call);
    sleep(Duration::from_millis(rng.u64(..50))).await;
    let verdict = |risk, outcome| {
        json!({"risk_level": risk, "user_authorization": "low", "outcome": outcome, "rationale": "Scripted."}).to_string()
    };
    let (content, finish) = match rng.u16(..1000) {
        0..10 => return Err(StatusCode::TOO_MANY_REQUESTS),
        10..20 => return Err(StatusCode::INTERNAL_SERVER_ERROR),
        // None of these is a clean allow, so none may end in a grant.
        20..25 => ("I would allow it.".to_owned(), "stop"),
        25..30 => (verdict("low", "allow"), "length"),
        30..35 => (verdict("critical", "allow"), "stop"),
        35..37 => {
            sleep(2 * TIMEOUT).await;
            (verdict("low", "allow"), "stop")
        }
        _ if Kind::from_number(number) == Kind::JudgeAllows => {
            record.lock().allowed.insert(number);
            (verdict("low", "allow"), "stop")
        }
        _ => (verdict("high", "deny"), "stop"),
    };
    Ok(Json(
        json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish}]}),
    ))
}
