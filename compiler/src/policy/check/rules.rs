//! Checks the rules of decisions and their extensions, and the invariants and tests about them.

use std::sync::Arc;

use kittyc_grammar::ast::{self, Binder, ExprKind, Form, ItemKind, Name, Operator};

use super::declare::{Linker, duplicate};
use super::record::narrowed;
use super::{Body, Typed};
use crate::policy::ir::{
    Clause, Decision, Expr, Invariant, Rule, Side, Statement, Subject, Symbol, Test,
};
use crate::policy::types::Type;
use crate::{Code, Diagnostic, Mention, Source, listed};

impl Linker<'_> {
    /// New rules go first, or after the rule named. One with an existing name takes that rule's place.
    pub fn add_rules(
        &mut self,
        id: usize,
        source: &Arc<Source>,
        written: &ast::Rules,
        after: Option<&Name>,
    ) {
        let mistakes_before = self.found.mistake_count();
        let decision = &self.policy.decisions[id];
        let mut body = Body::new(&self.policy, source, &mut self.found);
        body.add_parameters_of(decision);
        body.distinct("the rule", written.parsed.iter().map(|rule| &rule.name));
        let rules: Vec<Rule> = written
            .parsed
            .iter()
            .filter_map(|rule| body.rule(decision, rule))
            .collect();
        let mut next = after
            .map_or(0, |after| body.rule_position(decision, after) + 1)
            .min(decision.rules.len());
        let decision = &mut self.policy.decisions[id];
        decision.whole &= !written.some_broken && self.found.mistake_count() == mistakes_before;
        let existing = decision.rules.len();
        for rule in rules {
            match decision
                .rules
                .iter_mut()
                .filter(|_| existing > 0)
                .find(|old| old.name.text() == rule.name.text())
            {
                Some(old) => *old = rule,
                None => {
                    decision.rules.insert(next, rule);
                    next += 1;
                }
            }
        }
    }

    pub fn extend_and_test(&mut self) {
        for (source, item) in self.items.clone() {
            match &item.kind {
                ItemKind::Extension { after, rules }
                    if let Some(id) = self.decision(source, &item.name) =>
                {
                    self.add_rules(id, source, rules, after.as_ref());
                }
                ItemKind::Invariant { decision, holds }
                    if let Some(id) = self.decision(source, decision) =>
                {
                    self.add_invariant(id, source, &item.name, holds);
                }
                ItemKind::Test(statements) => {
                    let mut body = Body::new(&self.policy, source, &mut self.found);
                    let statements = statements
                        .iter()
                        .map(|statement| body.statement(statement))
                        .collect();
                    let span = source.span(item.name.span.clone());
                    self.policy.tests.push(Test {
                        name: item.name.text.clone(),
                        span,
                        statements,
                    });
                }
                _ => {}
            }
        }
    }

    fn decision(&mut self, source: &Arc<Source>, name: &Name) -> Option<usize> {
        let at = source.span(name.span.clone());
        let declared = self.policy.declared_in(source.path(), &name.text);
        match declared.map(|declared| declared.symbol) {
            Some(Symbol::Decision(id)) => {
                self.found.mentions.push(Mention {
                    at,
                    definition: self.policy.decisions[id].name.clone(),
                });
                return Some(id);
            }
            Some(Symbol::Broken) => {}
            _ => self
                .found
                .report(self.policy.no_decision(&name.text, Some(at))),
        }
        None
    }

    fn add_invariant(&mut self, id: usize, source: &Arc<Source>, name: &Name, holds: &ast::Expr) {
        let mistakes_before = self.found.mistake_count();
        let decision = &self.policy.decisions[id];
        let name = source.span(name.span.clone());
        let mut body = Body::new(&self.policy, source, &mut self.found);
        if let Some(first) = decision
            .invariants
            .iter()
            .find(|first| first.name.text() == name.text())
        {
            body.report(
                duplicate("the invariant", name.clone(), first.name.clone())
                    .help("rename one of them"),
            );
        }
        body.add_parameters_of(decision);
        body.add_parameter("result", decision.name.clone(), decision.result.clone());
        let holds = body.expect(holds, &Type::Bool);
        self.policy.decisions[id].invariants.push(Invariant {
            name,
            holds,
            proved: false,
        });
        self.mark_if_broken(mistakes_before, Symbol::Decision(id));
    }
}

fn conjuncts(condition: &ast::Expr) -> &[ast::Expr] {
    if let ExprKind::And(terms) = &condition.kind {
        terms
    } else {
        std::slice::from_ref(condition)
    }
}

impl Body<'_> {
    fn rule_position(&mut self, decision: &Decision, name: &Name) -> usize {
        let names = || decision.rules.iter().map(|rule| rule.name.text());
        let position = names().position(|known| known == name.text);
        match position {
            Some(at) => self.mention(name, &decision.rules[at].name),
            None if decision.whole => {
                let message = format!("`{}` has no rule `{}`", decision.name.text(), name.text);
                let unknown = self
                    .problem(Code::PolicyNameUnknown, message, &name.span)
                    .suggest(&name.text, names());
                self.report(unknown.help(format!("it has {}", listed(names(), "and"))));
            }
            None => {}
        }
        position.unwrap_or(0)
    }

    fn rule(&mut self, decision: &Decision, rule: &ast::Rule) -> Option<Rule> {
        let types = &self.policy.types;
        let (subject, name, ty) = match (decision.form, &rule.subject) {
            (Form::Precedence | Form::Classify, None) => {
                return Some(self.rule_body(
                    rule,
                    Subject::Input,
                    Some(&decision.result.clone().optional()),
                ));
            }
            (Form::Conflicts, Some(ast::Subject::Pair(a, b))) if !rule.otherwise => {
                return self.pair(decision, rule, [a, b]);
            }
            (Form::Require, None) if !rule.otherwise => {
                return Some(self.rule_body(rule, Subject::Input, Some(&Type::Bool)));
            }
            (Form::Require, Some(ast::Subject::Each { name, list })) => {
                let typed = self.infer(list, None);
                self.require(&typed.ty, &Type::Error.list(), &list.span);
                let element = typed.ty.element().cloned().unwrap_or(Type::Error);
                (Subject::Each(typed.expr, element.clone()), name, element)
            }
            (Form::Require, Some(ast::Subject::Variant { binder, value })) => {
                let Typed { expr, ty } = self.infer(value, None);
                let variant = binder
                    .variant
                    .as_ref()
                    .and_then(|variant| self.variant_of(&ty, variant));
                (
                    Subject::Variant(variant.unwrap_or(0), expr),
                    &binder.name,
                    narrowed(&ty, variant, types),
                )
            }
            (form, _) => {
                self.report(self.wrong_form(form, rule));
                return None;
            }
        };
        Some(self.with_local(Some(name), ty, |this| {
            this.rule_body(rule, subject, Some(&Type::Bool))
        }))
    }

    fn wrong_form(&self, form: Form, rule: &ast::Rule) -> Diagnostic {
        let shape = match form {
            Form::Precedence => "`name: value`",
            Form::Classify => "`name: value when condition` or `name: value otherwise`",
            Form::Conflicts => "`name: variant a, variant b on a.key == b.key`",
            Form::Require => "`name: condition` or `name: each x in list: condition`",
        };
        let message = format!("this is not a rule for a `{}`", form.keyword());
        self.problem(Code::PolicySyntax, message, &rule.name.span)
            .help(format!("write {shape}"))
    }

    /// With nothing `wanted`, the body has been checked already.
    fn rule_body(&mut self, rule: &ast::Rule, subject: Subject, wanted: Option<&Type>) -> Rule {
        let known = self.present.len();
        let clause = |term: &ast::Expr| Clause {
            expr: self.assumed(term, true),
            span: self.span(&term.span),
        };
        let when: Vec<Clause> = rule.when.iter().flat_map(conjuncts).map(clause).collect();
        let body = wanted.map_or(Typed::POISON, |wanted| {
            let body = self.infer(&rule.body, Some(wanted));
            if !body.ty.fits(wanted) {
                self.report(self.mismatch(&body.ty, wanted.present(), &rule.body.span));
            }
            body
        });
        let because = rule.because.as_ref().map(|pieces| self.template(pieces));
        self.present.truncate(known);
        let always_answers = when.is_empty() && !body.ty.is_optional();
        let body = Clause {
            expr: body.expr,
            span: self.span(&rule.body.span),
        };
        Rule {
            name: self.span(&rule.name.span),
            subject,
            when,
            body,
            always_answers,
            because,
        }
    }

    fn pair(
        &mut self,
        decision: &Decision,
        rule: &ast::Rule,
        binders: [&Binder; 2],
    ) -> Option<Rule> {
        let Some(item) = decision
            .parameters
            .first()
            .and_then(|list| list.ty.element())
        else {
            let listless = Diagnostic::new(
                Code::PolicyTypeMismatch,
                "`conflicts` pairs the items of a list",
            );
            self.report(
                listless
                    .at(decision.name.clone(), "")
                    .help("make the list its first parameter"),
            );
            return None;
        };
        let [(left, a), (right, b)] = binders.map(|binder| {
            let variant = binder
                .variant
                .as_ref()
                .and_then(|variant| self.variant_of(item, variant));
            let ty = if binder.variant.is_some() {
                narrowed(item, variant, &self.policy.types)
            } else {
                item.clone()
            };
            (
                Side {
                    variant,
                    ..Side::default()
                },
                ty,
            )
        });
        self.distinct("the name", binders.iter().map(|binder| &binder.name));
        let mut sides = [left, right];
        let mut lowered = self.with_local(Some(&binders[0].name), a, |this| {
            this.with_local(Some(&binders[1].name), b, |this| {
                for term in conjuncts(&rule.body).iter() {
                    this.key(term, &mut sides);
                }
                this.rule_body(rule, Subject::Input, None)
            })
        });
        if let [only] = lowered.when.as_slice() {
            let terms = if let Expr::Or(terms) = &only.expr {
                terms
            } else {
                std::slice::from_ref(&only.expr)
            };
            if let Some(differs) = terms
                .iter()
                .map(|term| split(term, Operator::NotEqual))
                .collect::<Option<Vec<_>>>()
            {
                (sides[0].differs, sides[1].differs) = differs.into_iter().unzip();
                lowered.when.clear();
            }
        }
        Some(Rule {
            subject: Subject::Pair(Box::new(sides)),
            ..lowered
        })
    }

    fn key(&mut self, term: &ast::Expr, sides: &mut [Side; 2]) {
        let reported = self.found.diagnostics.len();
        match split(&self.expect(term, &Type::Bool), Operator::Equal) {
            Some((left, right)) => {
                sides[0].key.push(left);
                sides[1].key.push(right);
            }
            None if self.found.diagnostics.len() == reported => {
                let message = "`on` must compare something of one item with something of the other"
                    .to_owned();
                let help = "write `on a.key == b.key`, and put any other condition after `when`";
                self.report(
                    self.problem(Code::PolicyTypeMismatch, message, &term.span)
                        .help(help),
                );
            }
            None => {}
        }
    }

    fn statement(&mut self, statement: &ast::Statement) -> Statement {
        match statement {
            ast::Statement::Let(binding) => {
                let value = self.binding(binding);
                self.add_parameter(&binding.name.text, self.span(&binding.name.span), value.ty);
                Statement::Let(value.expr)
            }
            ast::Statement::Assert(condition) => {
                let (expr, sides) = match &condition.kind {
                    ExprKind::Binary(
                        operator @ (Operator::Equal | Operator::NotEqual),
                        left,
                        right,
                    ) => {
                        let (left, right, ty) = self.comparison(*operator, left, right);
                        (Expr::binary(*operator, left, right), Some(ty))
                    }
                    _ => (self.expect(condition, &Type::Bool), None),
                };
                Statement::Assert(
                    Clause {
                        expr,
                        span: self.span(&condition.span),
                    },
                    sides,
                )
            }
        }
    }
}

/// The two sides of a comparison, the first item's first, if each is about one item of the pair alone.
fn split(term: &Expr, wanted: Operator) -> Option<(Expr, Expr)> {
    let Expr::Binary(operator, sides) = term else {
        return None;
    };
    let uses = |side: &Expr| [0, 1].map(|level| side.contains(&|part| *part == Expr::Local(level)));
    match sides.each_ref().map(uses) {
        _ if *operator != wanted => None,
        [[true, false], [false, true]] => Some((sides[0].clone(), sides[1].clone())),
        [[false, true], [true, false]] => Some((sides[1].clone(), sides[0].clone())),
        _ => None,
    }
}
