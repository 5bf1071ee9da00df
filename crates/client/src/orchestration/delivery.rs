//! Sending one job to a target, at once, in batches or to a subset, and collecting every answer.

use std::collections::BTreeMap;
use std::time::Duration;

use brine_config::{Jid, MinionId, Options, opt};
use brine_job::Parameters;
use brine_value::{Args, Dict, Error, Result, Value, dict};

use crate::batch::{Batch, Plan, Progress, RollCall, Size, random_subset};
use crate::{Answer, Gatherer, Request, Return};

#[derive(Parameters, Clone)]
pub(crate) struct Delivery {
    pub(crate) timeout: Option<f64>,
    #[default("glob")]
    pub(crate) tgt_type: String,
    #[default("")]
    pub(crate) ret: String,
    ret_config: Option<Value>,
    ret_kwargs: Option<Value>,
    batch: Option<Value>,
    #[default(0)]
    batch_wait: Duration,
    subset: Option<usize>,
    #[default(false)]
    pub(crate) failhard: bool,
    #[default(false)]
    ssh: bool,
}

#[derive(Default)]
pub(crate) struct Delivered {
    pub(crate) jid: Option<Jid>,
    /// `None` for one that stayed silent. Those that a halted batch never reached are left out.
    pub(crate) answers: BTreeMap<MinionId, Option<Return>>,
}

impl Delivered {
    pub(crate) fn drop_silent(&mut self) {
        self.answers.retain(|_, answer| answer.is_some());
    }

    /// `{minion: result}` of those that answered.
    pub(crate) fn results(self) -> Dict {
        self.answers.into_iter().filter_map(|(minion, answer)| Some((minion, answer?.value))).collect()
    }
}

impl Delivery {
    pub(crate) fn plain(tgt_type: String, timeout: Option<f64>) -> Self {
        Self {
            timeout,
            tgt_type,
            ret: String::new(),
            ret_config: None,
            ret_kwargs: None,
            batch: None,
            batch_wait: Duration::ZERO,
            subset: None,
            failhard: false,
            ssh: false,
        }
    }

    /// As the `args` event of an orchestration shows it.
    pub(crate) fn describe(&self, args: &Args) -> Dict {
        let shown = dict! {
            "arg" => args.positional.clone(), "kwarg" => args.keywords_dict(), "ret" => &self.ret,
            "timeout" => self.timeout, "tgt_type" => &self.tgt_type, "ssh" => self.ssh,
        };
        shown.update(&self.batch.iter().map(|size| ("batch", size.to_string())).collect());
        shown.update(&self.subset.iter().map(|count| ("subset", *count)).collect());
        shown
    }

    pub(crate) fn request(&self, target: &Value, function: &str, args: &Args) -> Result<Request> {
        if self.ssh {
            return Err(Error::invocation("The 'ssh' argument is not implemented: Brine has no salt-ssh"));
        }
        let request = Request::new(listed(target, &self.tgt_type), &self.tgt_type, function, args);
        let returner = [
            ("ret", Some(Value::from(&self.ret))),
            ("ret_config", self.ret_config.clone()),
            ("ret_kwargs", self.ret_kwargs.clone()),
        ];
        let given =
            returner.into_iter().filter_map(|(name, value)| Some((name, value.filter(Value::is_truthy)?)));
        request.extra.update(&given.collect());
        Ok(request)
    }

    pub(crate) fn send(&self, master: &Options, mut request: Request) -> Result<Delivered> {
        let size = self.batch.as_ref().filter(|size| size.is_truthy()).map(Value::to::<Size>).transpose();
        let size = size.map_err(|error| Error::invocation(format!("Invalid value for 'batch': {error}")))?;
        let timeout = self.timeout.filter(|seconds| *seconds > 0.0);
        let options =
            master.with(&timeout.map(|seconds| (opt::TIMEOUT.name, seconds)).into_iter().collect())?;
        let (mut gatherer, mut delivered) = (Gatherer::connect(&options)?, Delivered::default());
        if let Some(count) = self.subset.filter(|count| *count > 0) {
            request = random_subset(&mut gatherer, &request, count)?;
        }
        let Some(size) = size else {
            for answer in gatherer.run(&request)?.into_iter().filter(Answer::is_from_target) {
                delivered.jid = Some(answer.jid);
                delivered.answers.insert(answer.minion, answer.result);
            }
            return Ok(delivered);
        };
        let RollCall { up, down } = RollCall::take(&mut gatherer, &request)?;
        delivered.answers.extend(down.into_iter().map(|minion| (minion, None)));
        if up.is_empty() {
            return Ok(delivered);
        }
        let plan = Plan {
            jid: delivered.jid.insert(request.jid.clone().map_or_else(|| gatherer.new_jid(), Ok)?).clone(),
            request,
            size: size.of(up.len()),
            minions: up,
            wait: self.batch_wait,
            failhard: self.failhard,
            is_detached: false,
        };
        let mut batch = Batch::new(&options, &mut gatherer, plan);
        while let Some(progress) = batch.advance()? {
            if let Progress::Ended(answer) = progress {
                delivered.answers.insert(answer.minion, answer.result);
            }
        }
        Ok(delivered)
    }
}

/// A list target may be written with commas.
pub(crate) fn listed(target: &Value, kind: &str) -> Value {
    match target.as_str() {
        Some(ids) if kind == "list" => Vec::from_iter(ids.split(',').map(str::trim)).into(),
        _ => target.clone(),
    }
}
