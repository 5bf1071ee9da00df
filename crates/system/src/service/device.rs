//! The services of a proxy minion's device, through the `service` functions that its driver serves.

use std::collections::BTreeSet;

use brine_job::Job;
use brine_value::{Args, Result, Value};

use super::{Action, Provider, Switches};

pub struct Device<'a>(pub &'a Job);

impl Device<'_> {
    fn serves(&self, function: &str) -> bool {
        self.0.function(&format!("service.{function}")).is_some()
    }

    fn holds(&self, function: &str, service: &str) -> Result<bool> {
        self.0.call(&format!("service.{function}"), Args::new([service])).map(|answer| answer.is_truthy())
    }

    fn list(&self, function: &str) -> Result<BTreeSet<String>> {
        let names: Vec<Value> = self.0.call(&format!("service.{function}"), Args::default())?.to()?;
        Ok(names.iter().map(Value::to_string).collect())
    }
}

impl Provider for Device<'_> {
    fn name(&self) -> &'static str {
        "proxy"
    }

    fn has(&self, service: &str) -> Result<bool> {
        if self.serves("available") {
            self.holds("available", service)
        } else {
            Ok(self.all()?.contains(service))
        }
    }

    fn all(&self) -> Result<BTreeSet<String>> {
        self.list("get_all")
    }

    fn all_running(&self) -> Result<BTreeSet<String>> {
        self.list("get_running")
    }

    fn all_at_boot(&self, enabled: bool) -> Result<BTreeSet<String>> {
        self.list(if enabled { "get_enabled" } else { "get_disabled" })
    }

    fn is_running(&self, service: &str, signature: Option<&str>) -> Result<bool> {
        Ok(self.0.call("service.status", Args::new([service].into_iter().chain(signature)))?.is_truthy())
    }

    fn is_enabled(&self, service: &str) -> Result<bool> {
        self.holds("enabled", service)
    }

    fn can_set_at_boot(&self, enable: bool) -> bool {
        self.serves(if enable { "enable" } else { "disable" })
    }

    fn act(&self, service: &str, action: Action, _: Switches) -> Result<bool> {
        self.holds(&action.word().replace('-', "_"), service)
    }
}
