//! Finds the pairs that a `conflicts` rule matches, by hash join.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Arguments, Broken, Env, Evaluated, Evaluator, Fault};
use crate::limits;
use crate::policy::ir::{Expr, Rule, Side};
use crate::policy::value::Value;

/// Items with their positions in the list.
type Members<'v> = SmallVec<[(usize, &'v Value); 1]>;

impl<'p> Evaluator<'p> {
    pub(super) fn pairs(
        &self,
        rule: &'p Rule,
        sides: &[Side; 2],
        env: Env,
        out: &mut Vec<Broken<'p>>,
    ) -> Evaluated<()> {
        let [left, right] = sides;
        let items = env.parameters.first().ok_or(Fault::Unchecked)?.items();
        let members = |side: &Side| {
            let variant = side.variant;
            items
                .iter()
                .enumerate()
                .filter(move |(_, item)| variant.is_none() || item.variant() == variant)
                .collect::<Members>()
        };
        let rights = self.grouped(&members(right), &right.key, env)?;
        let mut found = Vec::new();
        for (key, lefts) in self.grouped(&members(left), &left.key, env)? {
            // An item alone under its key has only itself to meet.
            let Some(rights) = rights
                .get(&key)
                .filter(|rights| !is_one_item(&lefts, rights))
            else {
                continue;
            };
            let rights = self.grouped(rights, &right.differs, env)?;
            for (left_class, lefts) in self.grouped(&lefts, &left.differs, env)? {
                self.spend(rights.len())?;
                for (_, rights) in rights
                    .iter()
                    .filter(|(class, _)| class.is_empty() || **class != left_class)
                {
                    self.spend(lefts.len().saturating_mul(rights.len()).saturating_mul(32))?;
                    for ((i, a), (j, b)) in lefts
                        .iter()
                        .flat_map(|a| rights.iter().map(move |b| (*a, *b)))
                    {
                        if i != j
                            && env.with(a, |env| env.with(b, |env| self.applies(rule, env)))?
                        {
                            found.push(((i.min(j), i.max(j)), i, a, b));
                        }
                        // Each pair may be found from both of its sides.
                        if found.len() > 2 * limits::VIOLATIONS {
                            return Err(Fault::TooManyViolations);
                        }
                    }
                }
            }
        }
        found.sort_unstable_by_key(|(unordered, first, ..)| (*unordered, *first));
        found.dedup_by_key(|(unordered, ..)| *unordered);
        out.extend(found.into_iter().map(|(.., a, b)| Broken {
            rule,
            locals: smallvec![a.clone(), b.clone()],
        }));
        Ok(())
    }

    /// A key mentions only its own side, so the item can stand for both locals.
    fn grouped<'v>(
        &self,
        members: &[(usize, &'v Value)],
        key: &[Expr],
        env: Env,
    ) -> Evaluated<FxHashMap<Arguments, Members<'v>>> {
        let mut groups: FxHashMap<Arguments, Members> = FxHashMap::default();
        // Growing would hash every key again, and in a long list those have left the processor's cache.
        groups.reserve(members.len());
        for &(at, item) in members {
            let key = env.with(item, |env| env.with(item, |env| self.values(key, env)))?;
            self.spend(8 + key.iter().map(Value::weight).sum::<usize>())?;
            groups.entry(key).or_default().push((at, item));
        }
        Ok(groups)
    }
}

fn is_one_item(lefts: &Members, rights: &Members) -> bool {
    matches!((lefts.as_slice(), rights.as_slice()), ([(i, _)], [(j, _)]) if i == j)
}
