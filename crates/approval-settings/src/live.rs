//! The settings as they are on disk now, resolved for a workspace.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use approval_core::{ApprovalPolicy, RequestContext, Service, Session};
use guardian::Current;

use crate::{
    edit::{EditError, SettingsEdit},
    environment::Environment,
    error::SettingsError,
    file::SettingsFile,
    home::Home,
    host_file::parse_host_layer,
    managed::MANAGED_SETTINGS_PATH,
    parse::parse_layer,
    project::{expand_directory, resolve_links, select_projects},
    replace::replace_file,
    resolved::{Layer, ResolvedSettings},
    source::{Deletion, SettingsSource, Version},
    team::TeamSettings,
};

/// Settings files that may change at any time. Clones share what has been parsed.
///
/// Creating one reads nothing. Each query re-reads the files, and blocks for about 250 ms if one
/// has just been saved.
#[derive(Debug, Clone)]
pub struct LiveSettings {
    user: Arc<SettingsSource>,
    hosts: Vec<Arc<SettingsSource>>,
    managed: Option<Arc<SettingsSource>>,
    installation: Option<Arc<Installation>>,
    workspace: Option<Arc<Path>>,
    describe_process: fn() -> RequestContext,
}

#[derive(Debug)]
struct Installation {
    home: Home,
    user_home: Option<PathBuf>,
    distrust_reason: Option<String>,
}

impl LiveSettings {
    /// One file, which need not exist, with no managed layer and no snapshot on disk.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::from_source(SettingsSource::new(path.into(), parse_layer, Deletion::IsError))
    }

    /// The settings in `home`, under the managed layer.
    pub fn for_home(home: &Home, environment: &Environment) -> Self {
        let source = SettingsSource::new(home.settings.clone(), parse_layer, Deletion::IsError);
        let installation = Installation {
            home: home.clone(),
            user_home: environment.home_directory().map(Path::to_owned),
            distrust_reason: environment.distrust_reason().map(str::to_owned),
        };
        let settings = Self::from_source(source.with_snapshot(home.snapshot_path()));
        Self { installation: Some(Arc::new(installation)), ..settings }
            .with_managed_file(MANAGED_SETTINGS_PATH)
    }

    fn from_source(user: SettingsSource) -> Self {
        Self {
            user: Arc::new(user),
            hosts: Vec::new(),
            describe_process: RequestContext::default,
            managed: None,
            installation: None,
            workspace: None,
        }
    }

    /// The same settings, with the file at `path` as the managed layer.
    #[must_use]
    pub fn with_managed_file(&self, path: impl Into<PathBuf>) -> Self {
        let source = SettingsSource::new(path.into(), parse_layer, Deletion::EndsSettings);
        Self { managed: Some(Arc::new(source)), ..self.clone() }
    }

    /// The same settings, with the `auto-approval:` section of a host's own file as a further
    /// layer. The file may also be a list of dsh's plugin entries.
    #[must_use]
    pub fn with_host_file(&self, path: impl Into<PathBuf>) -> Self {
        let source = SettingsSource::new(path.into(), parse_host_layer, Deletion::EndsSettings);
        Self { hosts: [&self.hosts[..], &[Arc::new(source)]].concat(), ..self.clone() }
    }

    /// The same settings, resolved for a session in `workspace`, an absolute path.
    #[must_use]
    pub fn for_workspace(&self, workspace: &Path) -> Self {
        Self { workspace: Some(workspace.into()), ..self.clone() }
    }

    /// The same settings, with `describe_process` as the source of the user, machine and release in
    /// the `approval/context` events of [`create_service`](Self::create_service).
    #[must_use]
    pub fn with_process_context(&self, describe_process: fn() -> RequestContext) -> Self {
        Self { describe_process, ..self.clone() }
    }

    /// The path of the user's file.
    pub fn path(&self) -> &Path {
        &self.user.path
    }

    /// Reads and merges the layers.
    pub fn resolve(&self) -> ResolvedSettings {
        let workspace = self.workspace.as_deref().map(resolve_links);
        let select_projects = |version: &Version| match &workspace {
            Some(workspace) => select_projects(&version.layer, workspace, self.user_home()),
            None => Vec::new(),
        };
        let user = self.user.load();
        let hosts: Vec<_> = self.hosts.iter().map(|source| source.load()).collect();
        let managed = self.managed.as_ref().map(|source| source.load());

        let mut layers = vec![(Layer::User, user.layer.clone())];
        let projects = select_projects(&user).into_iter();
        layers.extend(projects.map(|(key, layer)| (Layer::Project(key), Arc::new(layer))));
        layers.extend(hosts.iter().map(|host| (Layer::Host, host.layer.clone())));
        if let Some(managed) = &managed {
            layers.push((Layer::Managed, managed.layer.clone()));
            let projects = select_projects(managed).into_iter();
            layers.extend(projects.map(|(_, layer)| (Layer::Managed, Arc::new(layer))));
        }
        let mut versions = managed.iter().chain([&user]).chain(&hosts);
        let error = self
            .find_location_error(workspace.as_deref())
            .or_else(|| versions.find_map(|version| version.error.clone()));
        ResolvedSettings::merge_layers(layers, error, user.exists())
    }

    /// The effective settings, or why they cannot be used.
    pub fn current(&self) -> Result<Arc<SettingsFile>, SettingsError> {
        let resolved = self.resolve();
        resolved.error.map_or(Ok(resolved.file), Err)
    }

    /// The default policy. While a file is broken, a `never` that it had or has stays in force.
    pub fn policy(&self) -> ApprovalPolicy {
        if self.has_managed_never() {
            return ApprovalPolicy::Never;
        }
        self.user.load().layer.approval.policy.unwrap_or_default()
    }

    /// The team server, if there is one.
    pub fn load_team(&self) -> Option<TeamSettings> {
        let mut sources = self.managed.iter().chain([&self.user]);
        // Most machines have none, and their hooks skip the merge.
        sources
            .any(|source| source.load().layer.team.is_some())
            .then(|| self.resolve().file.team.clone())?
    }

    /// Whether the administrator's file exists, even if it is broken.
    pub fn has_managed_file(&self) -> bool {
        self.managed.as_ref().is_some_and(|source| source.load().exists())
    }

    /// Whether the managed layer sets `never`, which no session or flag may override.
    pub fn has_managed_never(&self) -> bool {
        let policy = self.managed.as_ref().and_then(|source| source.load().layer.approval.policy);
        policy == Some(ApprovalPolicy::Never)
    }

    /// What a guardian needs. While a file is broken, that is the error and the restrictions.
    pub fn for_guardian(&self) -> Current {
        self.resolve().for_guardian()
    }

    /// A service with no answerers that follows these settings, and logs them in `approval/context`.
    /// `policy_override` replaces the user's default policy.
    pub fn create_service(&self, policy_override: Option<ApprovalPolicy>) -> Service {
        let [for_default, for_mandatory, for_context] = [(); 3].map(|()| self.clone());
        Service::with_live_default(move || match policy_override {
            Some(policy) if !for_default.has_managed_never() => policy,
            _ => for_default.policy(),
        })
        .with_mandatory_never(move || for_mandatory.has_managed_never())
        .with_context(move |session| for_context.build_context(session))
    }

    fn build_context(&self, session: &Session) -> RequestContext {
        let resolved = match (&self.workspace, &session.header().cwd) {
            (None, Some(workspace)) => self.for_workspace(workspace).resolve(),
            _ => self.resolve(),
        };
        RequestContext { settings: resolved.to_context_value(), ..(self.describe_process)() }
    }

    /// The absolute path of a key under `projects:`.
    pub fn locate_project(&self, key: &str) -> Option<PathBuf> {
        expand_directory(key, self.user_home())
    }

    /// The last valid contents of the user's file, which outlast its deletion.
    pub fn read_snapshot(&self) -> Option<Vec<u8>> {
        self.user.read_snapshot_bytes()
    }

    /// Changes one value in the user's file, and preserves the rest of its text.
    pub fn edit(&self, edit: &SettingsEdit) -> Result<(), EditError> {
        let before = self.user.load();
        if let Some(error) = &before.error {
            return Err(error.clone().into());
        }
        let text = String::from_utf8_lossy(before.as_bytes());
        let locate_project = |key: &str| self.locate_project(key);
        let Some((text, layer)) = edit.apply_to_text(&text, &before.layer, locate_project)? else {
            return Ok(());
        };
        if self.user.load().as_bytes() != before.as_bytes() {
            return Err(EditError::ConcurrentEdit);
        }
        replace_file(self.path(), &text)
            .map_err(|source| EditError::Write { path: self.path().to_owned(), source })?;
        self.user.record_own_save(&text, layer);
        Ok(())
    }

    /// Checks that the workspace controls neither the settings nor the logs.
    pub fn check_location(&self) -> Result<(), SettingsError> {
        let workspace = self.workspace.as_deref().map(resolve_links);
        self.find_location_error(workspace.as_deref()).map_or(Ok(()), Err)
    }

    fn user_home(&self) -> Option<&Path> {
        self.installation.as_ref()?.user_home.as_deref()
    }

    fn find_location_error(&self, workspace: Option<&Path>) -> Option<SettingsError> {
        let Installation { home, user_home, distrust_reason } = self.installation.as_deref()?;
        if let Some(reason) = distrust_reason {
            let message = format!(
                "it may not be your own file, since {reason} and the hook entry pins no paths; upgrade the entry"
            );
            return Some(SettingsError::new(None, message).in_file(&home.settings));
        }
        let workspace = workspace?;
        let is_in_workspace = |path: &Path| resolve_links(path).starts_with(workspace);
        let path = [home.settings.clone(), home.sessions()]
            .into_iter()
            .find(|path| is_in_workspace(path))?;
        // A workspace that contains the home directory is not a cloned repository.
        if user_home.as_deref().is_some_and(is_in_workspace) {
            return None;
        }
        let message = "it is inside the workspace, which must not control its own settings or log; move it out";
        Some(SettingsError::new(None, message).in_file(&path))
    }
}
