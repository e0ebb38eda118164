//! Serves the judge's look-ups, within their size limits.

use std::path::Path;

use approval_core::Lookup;
use model_providers::Tool;
use review_evidence::{ReadError, WorkspaceFiles};
use serde_json::{Value, json};

use super::{record, reply::LookupRequest};

/// Maximum bytes that `read_file` returns.
const MAX_READ_BYTES: usize = 24 << 10;
/// Once a review's look-ups have returned this many bytes, they return no more contents.
const MAX_TOTAL_BYTES: usize = 64 << 10;
/// Maximum names that `list_dir` returns.
const MAX_NAMES: usize = 200;

/// Why a look-up returns nothing. Each message completes a sentence about the path.
#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("is not shown, since this review has read as much as it may")]
    BudgetExceeded,
    #[error("was not looked at: call read_file, list_dir or stat_path with a path")]
    InvalidCall,
}

pub(super) struct LookupServer {
    files: WorkspaceFiles,
    returned_bytes: usize,
}

impl LookupServer {
    pub fn new(files: WorkspaceFiles) -> Self {
        Self { files, returned_bytes: 0 }
    }

    pub fn into_files(self) -> WorkspaceFiles {
        self.files
    }

    /// The record for the model, and the summary for the log.
    pub fn serve_lookup(&mut self, request: &LookupRequest) -> (String, Lookup) {
        let name = record::clip_to_budget(request.path.as_deref().unwrap_or_default(), 512);
        let tool = record::clip_to_budget(&request.tool, 64);
        let path =
            request.path.as_ref().map(|name| self.files.locate_path(self.files.root(), name));
        let mut result = json!({"author": "tool_output", "tool": tool, "path": name});
        let summary =
            self.run_tool(&request.tool, path.as_deref(), &mut result).unwrap_or_else(|error| {
                result["error"] = format!("the path {error}").into();
                error.to_string()
            });
        let mut line = record::encode_line(&result);
        line.pop();
        self.returned_bytes += line.len();
        let [tool, path] = [tool, name].map(|text| secret_detector::mask(&text).into_owned());
        (line, Lookup { tool, path, summary })
    }

    /// Adds the tool's output to `result`, and returns its summary.
    fn run_tool(
        &mut self,
        name: &str,
        path: Option<&Path>,
        result: &mut Value,
    ) -> Result<String, LookupError> {
        let tool = Tool::ALL.into_iter().find(|tool| tool.name() == name);
        let (tool, path) = tool.zip(path).ok_or(LookupError::InvalidCall)?;
        let kind = self.files.describe_path(path, result)?;
        match tool {
            Tool::StatPath => Ok(kind.as_str().to_owned()),
            _ if self.returned_bytes >= MAX_TOTAL_BYTES => Err(LookupError::BudgetExceeded),
            Tool::ReadFile => {
                let head = self.files.read_head(path, MAX_READ_BYTES)?;
                let summary = format!("{} bytes", head.text.len());
                result["content"] = head.text.into();
                if head.omitted_bytes > 0 {
                    result["omitted"] = format!("{} more bytes follow", head.omitted_bytes).into();
                }
                Ok(summary)
            }
            Tool::ListDir => {
                let names = self.files.list_directory(path)?;
                result["entries"] = names
                    .iter()
                    .take(MAX_NAMES)
                    .map(|name| record::clip_to_budget(name, 512))
                    .collect();
                if names.len() > MAX_NAMES {
                    result["omitted"] = true.into();
                    return Ok(format!("over {MAX_NAMES} entries"));
                }
                Ok(format!("{} entries", names.len()))
            }
        }
    }
}
