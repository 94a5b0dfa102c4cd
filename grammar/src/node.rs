//! The parser that pest generates, and the nodes of its tree.

use pest::iterators::{Pair, Pairs};

use crate::ast::{Name, Span};

mod generated {
    #[derive(pest_derive::Parser)]
    #[grammar = "policy.pest"]
    pub struct Grammar;
}
pub(crate) use generated::{Grammar, Rule};

/// A node of pest's tree, with spans that count from the start of the file.
#[derive(Clone)]
pub(crate) struct Node<'t> {
    pair: Pair<'t, Rule>,
    offset: usize,
}

impl<'t> Node<'t> {
    pub fn new(pair: Pair<'t, Rule>, offset: usize) -> Node<'t> {
        Node { pair, offset }
    }

    pub fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    pub fn text(&self) -> &'t str {
        self.pair.as_str()
    }

    /// Exact for tokens. A longer node may end in the blank space that the parser looked past.
    pub fn span(&self) -> Span {
        let span = self.pair.as_span();
        self.offset + span.start()..self.offset + span.end()
    }

    pub fn name(&self) -> Name {
        Name {
            text: self.text().to_owned(),
            span: self.span(),
        }
    }

    pub fn children(&self) -> impl DoubleEndedIterator<Item = Node<'t>> + use<'t> {
        nodes(self.pair.clone().into_inner(), self.offset)
    }

    pub fn all(&self, rule: Rule) -> impl Iterator<Item = Node<'t>> + use<'t> {
        self.children().filter(move |child| child.rule() == rule)
    }

    pub fn find(&self, rule: Rule) -> Option<Node<'t>> {
        self.all(rule).next()
    }

    pub fn part(&self, rule: Rule) -> Node<'t> {
        self.find(rule).expect("the grammar requires this part")
    }
}

pub(crate) fn nodes(
    pairs: Pairs<'_, Rule>,
    offset: usize,
) -> impl DoubleEndedIterator<Item = Node<'_>> {
    pairs.map(move |pair| Node { pair, offset })
}
