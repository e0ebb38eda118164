//! What differs between the hosts that share the hook format.

pub mod claude;
pub mod codex;
mod interface;
pub mod opencode;
mod prediction;
mod process;
pub mod qwen;

pub use self::{
    interface::{CallOrigin, Dialect, Mode, PromptState, ReviewTime},
    prediction::is_accepted_edit,
    process::can_rely_on_proxy,
};
