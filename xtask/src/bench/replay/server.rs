//! A judge on loopback that allows everything, and measures how much of each prompt repeats the last.

use std::sync::Arc;

use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

#[derive(Default)]
struct Statistics {
    call_count: usize,
    last_prompt: String,
    repeated_bytes: usize,
    total_bytes: usize,
}

pub struct JudgeServer {
    port: u16,
    statistics: Arc<Mutex<Statistics>>,
    /// Dropping it stops the server.
    _runtime: Runtime,
}

impl JudgeServer {
    pub fn start() -> anyhow::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (port, statistics) =
            (listener.local_addr()?.port(), Arc::<Mutex<Statistics>>::default());
        let shared = statistics.clone();
        let respond = async move |Json(request): Json<Value>| {
            let messages = request["messages"].as_array().into_iter().flatten();
            shared
                .lock()
                .add_prompt(messages.filter_map(|message| message["content"].as_str()).collect());
            let verdict = json!({
                "risk_level": "low", "user_authorization": "medium", "outcome": "allow", "rationale": "Routine.",
                "precedent": true,
            });
            Json(
                json!({"choices": [{"message": {"content": verdict.to_string()}, "finish_reason": "stop"}]}),
            )
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(respond)).into_future());
        Ok(Self { port, statistics, _runtime: runtime })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn get_call_count(&self) -> usize {
        self.statistics.lock().call_count
    }

    pub fn get_repeated_percent(&self) -> f64 {
        let statistics = self.statistics.lock();
        100.0 * statistics.repeated_bytes as f64 / statistics.total_bytes as f64
    }
}

impl Statistics {
    fn add_prompt(&mut self, prompt: String) {
        let pairs = prompt.bytes().zip(self.last_prompt.bytes());
        self.repeated_bytes += pairs.take_while(|(new, old)| new == old).count();
        self.total_bytes += prompt.len();
        self.call_count += 1;
        self.last_prompt = prompt;
    }
}
