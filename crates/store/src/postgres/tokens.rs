//! Tokens of external authentication, by the digests of their secrets.

use std::sync::Arc;

use brine_config::Options;
use brine_value::Result;

use super::Server;

pub struct StoredToken {
    pub digest: String,
    /// In Unix time.
    pub expires: i64,
    pub text: String,
}

pub struct SharedTokens(Arc<Server>);

impl SharedTokens {
    /// `None` without `store_url`.
    pub fn of(options: &Options) -> Result<Option<Self>> {
        Ok(Server::of(options)?.map(Self))
    }

    pub fn add(&self, StoredToken { digest, expires, text }: &StoredToken) -> Result<()> {
        self.0.with(|connection| {
            connection.run("INSERT INTO tokens VALUES ($1, $2, $3)", &[digest, expires, text])
        })
    }

    pub fn text(&self, digest: &str) -> Result<Option<String>> {
        self.0.with(|connection| connection.first("SELECT token FROM tokens WHERE digest = $1", &[&digest]))
    }

    /// Whether there was one.
    pub fn remove(&self, digest: &str) -> Result<bool> {
        let sql = "DELETE FROM tokens WHERE digest = $1 RETURNING 1";
        self.0.with(|connection| Ok(!connection.query(sql, &[&digest])?.is_empty()))
    }

    /// Removes those that expired before a Unix time, and gives how many are left.
    pub fn sweep(&self, now: i64) -> Result<usize> {
        let sql = "WITH gone AS (DELETE FROM tokens WHERE expires < $1) SELECT count(*) FROM tokens WHERE expires >= $1";
        self.0.with(|connection| connection.one(sql, &[&now])).map(|count: i64| count as usize)
    }
}
