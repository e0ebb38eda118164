//! The edit class: ordinary files whose earlier contents survive the change.

use std::path::Path;

use approval_core::{Action, Change, PrecedentClass};
use command_screen::{
    Finding, GitFileState, Rules, ScreenLevel, Surroundings, UnprovenPart, get_git_file_state,
    is_ordinary_path, paths, screen,
};

use crate::{classification::Classification, diff::Diff, words::is_listed};

/// Build manifests, lock files and task files, in lower case. Editors and package managers act on
/// them with no request.
const BUILD_FILE_NAMES: &str = "package.json package.json5 package.yaml package-lock.json npm-shrinkwrap.json \
    pnpm-lock.yaml pnpm-workspace.yaml bun.lockb deno.json deno.jsonc turbo.json nx.json project.json lerna.json \
    binding.gyp cargo.toml build.rs rust-toolchain rust-toolchain.toml go.mod go.sum go.work magefile.go \
    pyproject.toml setup.py setup.cfg tox.ini tox.toml pytest.ini conftest.py noxfile.py tasks.py fabfile.py dodo.py \
    pipfile uv.toml pixi.toml environment.yml environment.yaml manifest.in gemfile rakefile rakefile.rb podfile brewfile \
    fastfile vagrantfile composer.json pom.xml build.xml gradlew gradlew.bat mvnw gradle.properties libs.versions.toml \
    build.sbt project.clj deps.edn mix.exs rebar.config stack.yaml package.swift pubspec.yaml build.zig build.zig.zon \
    cmakelists.txt cmakepresets.json meson.build configure configure.ac conanfile.py conanfile.txt vcpkg.json sconstruct \
    sconscript build.ninja build workspace buck earthfile tiltfile procfile gnumakefile justfile nuget.config global.json";
/// Names that are build files with any suffix, such as `Dockerfile.dev`.
const BUILD_FILE_STEMS: &str =
    "makefile dockerfile containerfile docker-compose compose taskfile gulpfile gruntfile mise";
const BUILD_FILE_EXTENSIONS: &str = "mk mak just lock gradle cmake bazel bzl nix gemspec podspec rake cabal csproj fsproj \
    vbproj vcxproj sln props targets pbxproj pth";
const TASK_DIRECTORIES: &str = "mise-tasks mise rakelib buildsrc xtask";

pub(super) fn classify_changes(
    action: &Action,
    changes: &[Change],
    surroundings: &Surroundings,
) -> Classification {
    let mut classification = Classification::default();
    let diff = Diff::from_arguments(&action.arguments, 0);
    let keeps_rest_of_file = diff.has_replacement && !diff.has_whole_file;
    // The screen refuses deletions, secrets, protected paths and anything outside the workspace.
    let finding = screen(action, &Rules::default(), ScreenLevel::Edits, None, surroundings);
    let Ok(workspace) = paths::resolve(&action.workspace, Path::new("")) else {
        return classification;
    };
    let mut is_covered = matches!(finding, Finding::Allow { .. });
    for directory in action.directory.candidates().unwrap_or_default() {
        for change in changes {
            let Ok(resolved) = paths::resolve(directory, &change.path) else {
                return classification;
            };
            let spelled = directory.join(&change.path);
            is_covered &= resolved
                .strip_prefix(&workspace)
                .is_ok_and(|relative| !is_build_file(relative))
                && !is_build_file(spelled.strip_prefix(&action.workspace).unwrap_or(Path::new("")));
            if resolved.try_exists().is_ok_and(|exists| !exists) {
                classification.created_files.push(resolved);
                continue;
            }
            // Emptying a file deletes it in all but name.
            is_covered &= !diff.has_blank_file;
            let is_recoverable = match get_git_file_state(&workspace, &resolved, surroundings) {
                GitFileState::Unmodified => true,
                // The log keeps the replaced text, but nothing keeps an overwritten file's uncommitted changes.
                GitFileState::Modified => keeps_rest_of_file,
                GitFileState::Untracked => false,
            };
            if !is_recoverable {
                classification.unrecoverable_files.push(resolved);
            }
        }
    }
    classification.classes.extend(is_covered.then_some(PrecedentClass::Edit));
    classification
}

/// Whether `path`, given from the workspace's root, is a build manifest or a task file.
pub(super) fn is_build_file(path: &Path) -> bool {
    let text = path.to_string_lossy().to_lowercase();
    let mut names = text.split(['/', '\\']);
    let name = names.next_back().unwrap_or_default().trim_end_matches([' ', '.']);
    let (stem, extension) = (
        name.split('.').next().unwrap_or(name),
        name.rsplit_once('.').map_or("", |(_, last)| last),
    );
    let is_source = is_listed("rs go py java c h cpp md", extension);
    is_listed(BUILD_FILE_NAMES, name)
        || (is_listed(BUILD_FILE_STEMS, stem) && !is_source)
        || is_listed(BUILD_FILE_EXTENSIONS, extension)
        || name.ends_with(".gradle.kts")
        || (extension == "txt" && (text.contains("requirements") || name.starts_with("constraints")))
        // As in `vite.config.ts` and `karma.conf.js`.
        || ((name.contains(".config.") || name.contains(".conf.")) && is_listed("js cjs mjs ts cts mts", extension))
        || names.any(|directory| is_listed(TASK_DIRECTORIES, directory))
}

/// Whether `part` is `mkdir` of ordinary directories inside the workspace.
pub(super) fn creates_ordinary_directories(
    part: &UnprovenPart,
    action: &Action,
    surroundings: &Surroundings,
) -> bool {
    let is_covered = |word: &String| match word.as_str() {
        "-p" | "--parents" | "-v" | "-pv" => true,
        _ => {
            !word.starts_with('-')
                && is_ordinary_path(Path::new(word), &part.directory, action, surroundings)
        }
    };
    part.words[1..].iter().all(is_covered)
}
