//! Options of the commands: output, waiting and logs.

use std::path::PathBuf;
use std::time::Duration;

use brine_value::Value;

options! {
    /// The outputter that commands print with.
    OUTPUT: Option<String> = "output";
    /// The indentation of `json`, `yaml` and `pprint` output; negative for one line.
    OUTPUT_INDENT: Value = "output_indent";
    /// The file that output goes to instead of the terminal.
    OUTPUT_FILE: Option<PathBuf> = "output_file";
    /// Adds to `output_file` instead of emptying it first.
    OUTPUT_FILE_APPEND: bool = "output_file_append";
    /// The indentation of the whole of `nested` output.
    NESTED_INDENT: u16 = "nested_indent";
    /// Whether to use colour. Unset, a terminal gets it.
    COLOR: Option<bool> = "color";
    /// A YAML file that maps colour names to terminal codes.
    COLOR_THEME: Option<PathBuf> = "color_theme";
    /// Shows escape characters in results as `?`, so that a minion cannot drive the terminal.
    STRIP_COLORS: bool = "strip_colors";
    /// How much to show of each state: `full`, `terse`, `mixed`, `changes` or `filter`, each also with `_id`.
    STATE_OUTPUT: String = "state_output";
    /// Shows states that succeeded with no change.
    STATE_VERBOSE: bool = "state_verbose";
    /// Shows only states that changed or failed.
    STATE_OUTPUT_DIFF: bool = "state_output_diff";
    /// Shows start times and durations.
    STATE_OUTPUT_PROFILE: bool = "state_output_profile";
    /// Adds percentages to the summary of a state run.
    STATE_OUTPUT_PCT: bool = "state_output_pct";
    /// The results that `state_output: filter` leaves out.
    STATE_OUTPUT_EXCLUDE: Value = "state_output_exclude";
    /// The results that `state_output: filter` shows on one line.
    STATE_OUTPUT_TERSE: Value = "state_output_terse";
    /// Lines terse states up in columns; or a format string for them.
    STATE_TABULAR: Value = "state_tabular";
    /// Shows the states of one `names` list as one.
    STATE_COMPRESS_IDS: bool = "state_compress_ids";
    /// How long `salt` waits before asking whether a job is still running.
    TIMEOUT: Duration = "timeout";
    /// How long `salt` waits for the answer to that.
    GATHER_JOB_TIMEOUT: Duration = "gather_job_timeout";
    /// Has `salt` print the job id.
    SHOW_JID: bool = "show_jid";
    /// Has `salt` list the minions that did not return.
    SHOW_TIMEOUT: bool = "show_timeout";
    /// Has `salt` end with a count of returns.
    CLI_SUMMARY: bool = "cli_summary";
    /// Keeps the results of runners in the job store.
    RUNNER_RETURNS: bool = "runner_returns";
    /// The least severe messages that reach the console.
    LOG_LEVEL: String = "log_level";
    /// The log's path, or a syslog address: `file:///dev/log`, `udp://host:port`.
    LOG_FILE: String = "log_file";
    /// The least severe messages that reach the log. Unset, it is `log_level`.
    LOG_LEVEL_LOGFILE: Option<String> = "log_level_logfile";
    /// The layout of a message on the console.
    LOG_FMT_CONSOLE: String = "log_fmt_console";
    /// The layout of a message in the log.
    LOG_FMT_LOGFILE: String = "log_fmt_logfile";
    /// The layout of `%(asctime)s` on the console.
    LOG_DATEFMT: String = "log_datefmt";
    /// The layout of `%(asctime)s` in the log.
    LOG_DATEFMT_LOGFILE: String = "log_datefmt_logfile";
    /// Has `salt` use batches for a target of at least this many minions.
    BATCH_SAFE_LIMIT: usize = "batch_safe_limit";
    /// The size of the batches that `batch_safe_limit` calls for. Unset, it is 8.
    BATCH_SAFE_SIZE: Value = "batch_safe_size";
    /// The bytes that `salt-cp --chunked` sends in one job.
    SALT_CP_CHUNK_SIZE: usize = "salt_cp_chunk_size";
    /// Where a daemon writes its process id.
    PIDFILE: PathBuf = "pidfile";
}
