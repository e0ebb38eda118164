//! Rules, through the public API.

#![cfg(unix)]

mod commands;
mod order;
mod paths;
mod support;
mod syntax;
mod tools;
