//! Cycles and order in a graph of dependencies: steps, work packages, and the definitions of a policy.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

/// An edge leads from a node to one that it needs.
pub(crate) struct Dependencies(DiGraph<(), ()>);

impl Dependencies {
    pub fn new(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut graph = DiGraph::with_capacity(nodes, nodes);
        for _ in 0..nodes {
            graph.add_node(());
        }
        graph.extend_with_edges(
            edges
                .into_iter()
                .map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))),
        );
        Dependencies(graph)
    }

    fn next(&self, node: usize, direction: petgraph::Direction) -> impl Iterator<Item = usize> {
        self.0
            .neighbors_directed(NodeIndex::new(node), direction)
            .map(NodeIndex::index)
    }

    /// For each knot of the graph, the shortest cycle through its earliest node, starting there.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        // Kosaraju's, since petgraph's Tarjan recurses and a chain may be long.
        let knots = petgraph::algo::kosaraju_scc(&self.0);
        let mut cycles: Vec<_> = knots
            .iter()
            .filter_map(|knot| self.shortest_cycle(knot))
            .collect();
        cycles.sort();
        cycles
    }

    fn shortest_cycle(&self, knot: &[NodeIndex]) -> Option<Vec<usize>> {
        let start = knot.iter().min()?.index();
        if knot.len() == 1 {
            return self
                .next(start, Outgoing)
                .any(|needed| needed == start)
                .then(|| vec![start]);
        }
        let inside: FxHashSet<usize> = knot.iter().map(|node| node.index()).collect();
        let mut reached_from = FxHashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for needed in self
                .next(node, Outgoing)
                .filter(|needed| inside.contains(needed))
            {
                if needed == start {
                    let mut cycle: Vec<_> =
                        std::iter::successors(Some(node), |at| reached_from.get(at).copied())
                            .collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                reached_from.entry(needed).or_insert_with(|| {
                    queue.push_back(needed);
                    node
                });
            }
        }
        None
    }

    /// Always the earliest node whose needs are met. Nodes in or behind a cycle are left out.
    pub fn order(&self) -> Vec<usize> {
        let mut unmet: Vec<usize> = (0..self.0.node_count())
            .map(|node| self.next(node, Outgoing).count())
            .collect();
        let mut ready: BinaryHeap<_> = (0..unmet.len())
            .filter(|node| unmet[*node] == 0)
            .map(Reverse)
            .collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            for dependent in self.next(node, Incoming) {
                unmet[dependent] -= 1;
                ready.extend((unmet[dependent] == 0).then_some(Reverse(dependent)));
            }
        }
        order
    }

    /// Whether each node needs this one, directly or not.
    pub fn dependents(&self, node: usize) -> Vec<bool> {
        let mut below = vec![false; self.0.node_count()];
        let mut stack = vec![node];
        while let Some(above) = stack.pop() {
            stack.extend(
                self.next(above, Incoming)
                    .filter(|next| !std::mem::replace(&mut below[*next], true)),
            );
        }
        below
    }

    pub fn needs_directly(&self, node: usize, needed: usize) -> bool {
        self.0
            .contains_edge(NodeIndex::new(node), NodeIndex::new(needed))
    }
}

/// "a -> b -> a"
pub(crate) fn cycle_path(names: &[&str]) -> String {
    let closed: Vec<&str> = names.iter().chain(names.first()).copied().collect();
    closed.join(" -> ")
}
