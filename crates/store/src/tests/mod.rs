//! [`both`] runs against each store, and the other two against one.

mod both;
mod postgres;
mod sqlite;

use brine_config::{MinionId, Options, Role};
use brine_testkit::Postgres;
use brine_value::{Dict, dict};
use tempfile::TempDir;

pub(crate) struct Site {
    root: TempDir,
    pub(crate) options: Options,
    server: Option<Postgres>,
}

impl Site {
    fn on_sqlite(more: Dict) -> Self {
        let root = tempfile::tempdir().unwrap();
        more.update(
            &dict! { "id" => "boss", "cachedir" => root.path(), "pki_dir" => root.path().join("pki") },
        );
        Self { options: Options::from_dict(Role::Master, &more).unwrap(), root, server: None }
    }

    pub(crate) fn on_postgres(more: Dict) -> Self {
        let server = Postgres::started();
        more.insert("store_url", server.url());
        Self { server: Some(server), ..Self::on_sqlite(more) }
    }

    fn server(&mut self) -> &mut Postgres {
        self.server.as_mut().unwrap()
    }

    pub(crate) fn url(&self) -> &str {
        self.options.store_url().unwrap()
    }
}

fn id(name: &str) -> MinionId {
    MinionId::new(name).unwrap()
}
