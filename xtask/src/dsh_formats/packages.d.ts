// `cargo xtask dsh-logs` installs these packages outside the checkout, where the type checker cannot find them.
declare module '@deepseek-ai/cordis'
declare module '@deepseek-ai/dsh-session'
declare module '@deepseek-ai/dsh-session-format'
declare module '@deepseek-ai/dsh-session-format-v0-to-v1'
declare module '@deepseek-ai/dsh-session-format-v1-to-v2'
declare module '@deepseek-ai/dsh-session-persistence-jsonl'
