//! What every part of the runtime works with.

use std::sync::Arc;

use kittyc_compiler::{Checked, Diagnostic, Policy, Settings};

use crate::decisions::{Decided, Facts};
use crate::error::checked;
use crate::{Notice, Observer, Project, Result};

#[derive(Clone)]
pub struct Context<'a> {
    pub(crate) project: &'a Project,
    pub(crate) policy: Arc<Policy>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) observer: &'a dyn Observer,
}

impl<'a> Context<'a> {
    /// Under the project's present policy. If that does not compile, nothing can be decided.
    pub fn open(project: &'a Project, observer: &'a dyn Observer) -> Result<Context<'a>> {
        let compiler = project.compiler();
        Ok(Context {
            project,
            policy: checked(compiler.policy())?,
            settings: accept(observer, compiler.settings())?,
            observer,
        })
    }

    pub(crate) fn decide<F: Facts>(&self, facts: &F) -> Result<Decided<F::Answer>> {
        crate::decisions::decide(&self.policy, self.project, facts)
    }

    pub(crate) fn remark(&self, text: &str) {
        self.observer.notice(Notice::Remark(text));
    }

    pub(crate) fn warn(&self, warning: &Diagnostic) {
        self.observer.notice(Notice::Warning(warning));
    }
}

/// The value, with its warnings passed on.
pub(crate) fn accept<T>(observer: &dyn Observer, result: Checked<T>) -> Result<T> {
    if result.value.is_some() {
        result
            .diagnostics
            .iter()
            .for_each(|warning| observer.notice(Notice::Warning(warning)));
    }
    checked(result)
}
