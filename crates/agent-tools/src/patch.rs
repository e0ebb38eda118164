//! The `*** Begin Patch` format of Codex, dsh and OpenCode.

use approval_core::ChangeKind;

/// It bounds the memory and time that one request takes.
const MAX_FILE_COUNT: usize = 1024;

/// Every file that `patch` touches, or `None` if it touches none, exceeds `MAX_FILE_COUNT` or has an
/// unknown header.
///
/// Codex also accepts indented headers, so a context line that resembles a header counts as one.
pub fn list_patched_files(patch: &str) -> Option<Vec<(&str, ChangeKind)>> {
    let mut files = Vec::new();
    let mut updated_path = None;
    for header in patch.lines().filter_map(|line| line.trim().strip_prefix("***")) {
        match header.split_once(": ") {
            Some((" Add File", path)) => files.push((path, ChangeKind::Write)),
            Some((" Delete File", path)) => files.push((path, ChangeKind::Delete)),
            Some((" Update File", path)) => {
                updated_path = Some(path);
                files.push((path, ChangeKind::Write));
            }
            Some((" Move to", path)) => {
                files.extend([(updated_path?, ChangeKind::Delete), (path, ChangeKind::Write)]);
            }
            None if [" Begin Patch", " End Patch", " End of File"].contains(&header) => {}
            _ => return None,
        }
        if files.len() > MAX_FILE_COUNT {
            return None;
        }
    }
    (!files.is_empty()).then_some(files)
}
