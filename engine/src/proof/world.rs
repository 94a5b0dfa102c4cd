//! The world that the engine sees in a proof.

use std::cell::OnceCell;

use kittyc_compiler::{Code, PolicyValue, Product, Tree};

use super::node::Node;
use super::search::{DeadEnd, Search};
use crate::decide::Turn;
use crate::facts::{LoggedRow, WorkPackage};
use crate::simulated::{self, Package};
use crate::{
    Error, ItemKey, MissionPlace, Oracle, PackageLane, Packages, ProductState, Remains, Result,
    TaskId, World,
};

/// The world of one call of `decide`.
pub struct ProofWorld<'m, 's> {
    pub(super) search: &'m Search<'s>,
    pub(super) node: &'m Node,
    /// The documents of the step that begins are there already.
    pub(super) has_products: bool,
    /// What stands for the files and all else outside the run, as they are now.
    pub(super) outside: OnceCell<PolicyValue>,
}

/// Why an expression gives nothing.
pub(super) enum NoValue {
    /// It cannot be evaluated, which a real run may meet too.
    Fault,
    DeadEnd(DeadEnd),
}

impl<E: Into<DeadEnd>> From<E> for NoValue {
    fn from(cause: E) -> NoValue {
        NoValue::DeadEnd(cause.into())
    }
}

impl<'m, 's> ProofWorld<'m, 's> {
    pub fn new(search: &'m Search<'s>, node: &'m Node) -> ProofWorld<'m, 's> {
        ProofWorld {
            search,
            node,
            has_products: false,
            outside: OnceCell::new(),
        }
    }

    pub(super) fn turn(&self) -> Turn<'_> {
        Turn::new(self.search.program, &self.node.state, self, self.node.now)
    }

    pub(super) fn as_engine_result<T>(&self, result: Result<T, NoValue>) -> Result<T> {
        result.map_err(|cause| {
            if let NoValue::DeadEnd(dead_end) = cause {
                self.search.dead_end.set(Some(dead_end));
            }
            Error::new(
                Code::PolicyEvaluationFailed,
                "an expression cannot be evaluated",
                "",
            )
        })
    }
}

/// Only a decision that the engine itself asks comes here.
impl Tree for ProofWorld<'_, '_> {
    fn exists(&self, _: &str) -> bool {
        self.search.is_proving() && self.search.choose_either()
    }

    fn is_file(&self, path: &str) -> bool {
        self.exists(path)
    }
}

impl World for ProofWorld<'_, '_> {
    fn mission_place(&self) -> MissionPlace {
        simulated::mission_place()
    }

    fn packages(&self) -> Result<Packages> {
        if self.node.assumed.borrow().packages.is_none() {
            let packages = self.as_engine_result(self.choose_packages().map_err(NoValue::from))?;
            self.node.assumed.borrow_mut().packages = Some(packages);
        }
        let assumed = self.node.assumed.borrow();
        Ok(Packages {
            all: assumed
                .packages
                .iter()
                .flatten()
                .map(|package| package.facts.clone())
                .collect(),
            warnings: vec![],
        })
    }

    fn package(&self, id: &ItemKey) -> Result<WorkPackage> {
        self.with_package(id, |package| package.facts.clone())
    }

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane> {
        self.with_package(id, Package::lane)
    }

    fn logged_rows(&self) -> Result<Vec<LoggedRow>> {
        Ok(vec![])
    }

    fn product(&self, _: &Product) -> Result<ProductState> {
        Ok(if self.has_products {
            ProductState::Present
        } else {
            ProductState::Missing
        })
    }

    fn agent_for(&self, _: usize, _: Option<&str>) -> Result<Option<String>> {
        Ok(Some(simulated::SLUG.to_owned()))
    }

    fn remains_of(&self, _: &TaskId, _: u32) -> Remains {
        Remains::Gone
    }

    fn has_prompt(&self, _: &TaskId, _: u32) -> bool {
        true
    }

    fn has_real_approvers(&self) -> bool {
        false
    }

    fn oracle(&self) -> Option<&dyn Oracle> {
        Some(self)
    }
}
