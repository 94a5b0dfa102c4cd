//! What a project has added to the standard library's decisions. A run gathers costly facts only if a rule needs them.

use super::ir::{Decision, Expr, Policy, Rule, Subject, Symbol};
use super::types::{Sort, Type, position};

impl Policy {
    fn library_decision(&self, name: &str) -> Option<&Decision> {
        match self.library_names.get(name)?.symbol {
            Symbol::Decision(decision) => Some(&self.decisions[decision]),
            _ => None,
        }
    }

    /// Whether the project has a rule or an invariant of its own in this decision of the standard library.
    #[doc(hidden)]
    pub fn has_own_rules(&self, decision: &str) -> bool {
        self.library_decision(decision)
            .is_some_and(|decision| !own_expressions(decision).is_empty())
    }

    /// Whether one of those reads this parameter.
    #[doc(hidden)]
    pub fn own_rules_read(&self, decision: &str, parameter: &str) -> bool {
        let Some(decision) = self.library_decision(decision) else {
            return false;
        };
        let Some(at) = position(&decision.parameters, parameter) else {
            return false;
        };
        let is_the_parameter = |expr: &Expr| *expr == Expr::Parameter(at);
        own_expressions(decision)
            .iter()
            .any(|expr| expr.contains(&is_the_parameter))
    }

    /// The names of those rules that may read this field of one of the standard library's records.
    #[doc(hidden)]
    pub fn own_rules_reading(&self, decision: &str, record: &str, field: &str) -> Vec<&str> {
        let fields = self
            .builtin_type(record)
            .definition()
            .map(|id| &self.types[id].variants[0].fields);
        let (Some(decision), Some(at)) = (
            self.library_decision(decision),
            fields.and_then(|fields| position(fields, field)),
        ) else {
            return vec![];
        };
        let reads_it = |expr: &Expr| match expr {
            Expr::Field(_, positions) => **positions == [at as u32],
            Expr::Json(..) => true,
            Expr::Show(parts) => parts.iter().any(|(_, ty)| self.holds_record(ty)),
            _ => false,
        };
        let readers = own_rules(decision).filter(|rule| {
            let mut expressions = deciding_expressions(rule).into_iter().chain(&rule.because);
            expressions.any(|expr| self.reaches(expr, &reads_it))
        });
        readers.map(|rule| rule.name.text()).collect()
    }

    fn holds_record(&self, ty: &Type) -> bool {
        match ty.present().element() {
            Some(element) => self.holds_record(element),
            None => ty
                .present()
                .definition()
                .is_some_and(|id| self.types[id].sort != Sort::Enum),
        }
    }

    /// Whether the project has written rules for `tool_call`, or has switched built-in ones on.
    #[doc(hidden)]
    pub fn governs_tool_calls(&self) -> bool {
        let switched_on = match self
            .library_names
            .get("TOOL_RULES")
            .map(|declared| declared.symbol)
        {
            Some(Symbol::Constant(list)) => self.constants[list].value.items(),
            _ => &[],
        };
        !switched_on.is_empty() || self.has_own_rules("tool_call")
    }
}

fn own_rules(decision: &Decision) -> impl Iterator<Item = &Rule> {
    decision
        .rules
        .iter()
        .filter(|rule| !rule.name.source.is_builtin())
}

fn own_expressions(decision: &Decision) -> Vec<&Expr> {
    let invariants = decision
        .invariants
        .iter()
        .filter(|invariant| !invariant.name.source.is_builtin());
    own_rules(decision)
        .flat_map(deciding_expressions)
        .chain(invariants.map(|invariant| &invariant.holds))
        .collect()
}

/// All of a rule but its `because`.
fn deciding_expressions(rule: &Rule) -> Vec<&Expr> {
    let mut all = vec![&rule.body.expr];
    all.extend(rule.when.iter().map(|clause| &clause.expr));
    if let Subject::Each(subject, _) | Subject::Variant(_, subject) = &rule.subject {
        all.push(subject);
    }
    all
}
