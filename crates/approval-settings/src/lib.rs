//! Parses, merges and reloads Countersign's settings layers.
//!
//! A layer holds optional values. From lowest to highest, the layers are the defaults, the user's
//! `settings.yaml`, its `projects:` entries for the workspace, a host's own file, and the managed
//! file. [`LiveSettings`] re-reads the files on each call and returns [`ResolvedSettings`].

mod document;
mod edit;
mod environment;
mod error;
mod file;
mod home;
mod host_file;
mod layer;
mod lint;
mod live;
mod managed;
mod parse;
mod project;
mod replace;
mod resolved;
mod salvage;
mod source;
mod team;

pub use self::{
    edit::{EditError, SettingsEdit},
    environment::{Environment, Pin, PinError},
    error::SettingsError,
    file::{ApprovalSettings, SettingsFile},
    home::{Home, HomeError},
    layer::{AutoApprovalLayer, ProjectSettings, RuleList},
    live::LiveSettings,
    managed::MANAGED_SETTINGS_PATH,
    replace::replace_file,
    resolved::{Layer, LayerRule, ResolvedSettings, SettingValue},
    team::{TeamSettings, TeamUrl},
};

/// A commented `settings.yaml` in which every value is the default.
pub const SETTINGS_TEMPLATE: &str = include_str!("template.yaml");
