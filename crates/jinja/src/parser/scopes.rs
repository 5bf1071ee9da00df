//! Jinja's scoping rules, which are settled before a template runs.
//!
//! An assignment belongs to the innermost scope. Until it has happened the name means what it does
//! in the scope outside, and at last what the context says. There is one exception: if the outermost
//! scope that mentions a name begins by assigning it, outside any `if`, the context is never asked.

use brine_value::Str;
use foldhash::HashMap;

use crate::ast::{Scope, ScopeId, Slot, Variable, VariableId};

/// Names that a tag provides only if its body reads them before assigning them.
const IMPLICIT: [&str; 6] = ["loop", "caller", "varargs", "kwargs", "self", "super"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Assign,
    AssignInBranch,
    Parameter,
}

struct Mention {
    variable: VariableId,
    first: Use,
    /// Its place among the names that the scope assigns.
    position: Option<usize>,
}

#[derive(Default)]
struct Draft<'s> {
    parent: Option<ScopeId>,
    reentrant: bool,
    mentions: HashMap<&'s str, Mention>,
    assigned: Vec<Str>,
    /// For each of [`IMPLICIT`], whether its first use in here, at any depth, reads it.
    implicit: [Option<bool>; IMPLICIT.len()],
    open_branches: usize,
}

pub struct Scopes<'s> {
    drafts: Vec<Draft<'s>>,
    variables: Vec<(ScopeId, &'s str, Str)>,
    pub current: ScopeId,
}

impl<'s> Scopes<'s> {
    pub const ROOT: ScopeId = 0;

    pub fn new() -> Self {
        let root = Draft { reentrant: true, ..Draft::default() };
        Self { drafts: vec![root], variables: Vec::new(), current: Self::ROOT }
    }

    pub fn add(&mut self, parent: Option<ScopeId>) -> ScopeId {
        self.drafts.push(Draft { parent, ..Draft::default() });
        self.drafts.len() - 1
    }

    /// Gives `scope` fresh slots at each entry.
    pub fn make_reentrant(&mut self, scope: ScopeId) {
        self.drafts[scope].reentrant = true;
    }

    pub fn open_branch(&mut self) {
        self.drafts[self.current].open_branches += 1;
    }

    pub fn close_branch(&mut self) {
        self.drafts[self.current].open_branches -= 1;
    }

    pub fn in_branch(&self) -> bool {
        self.drafts[self.current].open_branches > 0
    }

    pub fn read(&mut self, name: &'s str) -> VariableId {
        self.mention(self.current, name, Use::Read)
    }

    pub fn assign(&mut self, name: &'s str) -> VariableId {
        self.mention(self.current, name, if self.in_branch() { Use::AssignInBranch } else { Use::Assign })
    }

    pub fn parameter(&mut self, scope: ScopeId, name: &'s str) -> VariableId {
        self.mention(scope, name, Use::Parameter)
    }

    /// Makes one of [`IMPLICIT`] a parameter of `scope`, if what has been parsed in it needs that.
    pub fn implicit(&mut self, scope: ScopeId, name: &'s str) -> Option<VariableId> {
        let index = IMPLICIT.iter().position(|implicit| *implicit == name)?;
        (self.drafts[scope].implicit[index] == Some(true)).then(|| self.parameter(scope, name))
    }

    /// Counts a use of `name` in the current scope and all around it.
    pub fn note_implicit(&mut self, name: &str, is_read: bool) {
        let Some(index) = IMPLICIT.iter().position(|implicit| *implicit == name) else { return };
        let mut next = Some(self.current);
        while let Some(scope) = next {
            self.drafts[scope].implicit[index].get_or_insert(is_read);
            next = self.drafts[scope].parent;
        }
    }

    fn mention(&mut self, scope: ScopeId, name: &'s str, how: Use) -> VariableId {
        if how != Use::Parameter {
            self.note_implicit(name, how == Use::Read);
        }
        let draft = &mut self.drafts[scope];
        let mention = draft.mentions.entry(name).or_insert_with(|| {
            self.variables.push((scope, name, name.into()));
            Mention { variable: self.variables.len() - 1, first: how, position: None }
        });
        if how == Use::Parameter {
            mention.first = how;
        }
        if how != Use::Read && mention.position.is_none() {
            mention.position = Some(draft.assigned.len());
            draft.assigned.push(self.variables[mention.variable].2.clone());
        }
        mention.variable
    }

    pub fn finish(mut self) -> (Vec<Scope>, Vec<Variable>) {
        let mut scopes: Vec<Scope> = Vec::with_capacity(self.drafts.len());
        // For each scope, the reentrant one whose slots it uses. A parent always comes before its children.
        let mut owners: Vec<ScopeId> = Vec::with_capacity(self.drafts.len());
        for (id, draft) in self.drafts.iter_mut().enumerate() {
            let owner = draft.parent.filter(|_| !draft.reentrant).map_or(id, |parent| owners[parent]);
            let names = std::mem::take(&mut draft.assigned);
            let count = names.len();
            owners.push(owner);
            scopes.push(Scope { parent: draft.parent, own_slots: None, first_slot: 0, names });
            let used = scopes[owner].own_slots.unwrap_or_default();
            scopes[owner].own_slots = Some(used + count);
            scopes[id].first_slot = used;
        }
        let variables = std::mem::take(&mut self.variables).into_iter();
        let variables = variables.map(|(scope, key, name)| self.resolve(&scopes, scope, key, name)).collect();
        (scopes, variables)
    }

    fn resolve(&self, scopes: &[Scope], scope: ScopeId, key: &str, name: Str) -> Variable {
        let mut variable =
            Variable { name, slots: Vec::new(), from_context: true, top_level: scope == Self::ROOT };
        let (mut next, mut hops) = (Some(scope), 0);
        while let Some(id) = next {
            if let Some(mention) = self.drafts[id].mentions.get(key) {
                let slot =
                    mention.position.map(|position| Slot { hops, index: scopes[id].first_slot + position });
                variable.slots.extend(slot);
                variable.from_context = matches!(mention.first, Use::Read | Use::AssignInBranch);
                if mention.first == Use::Parameter {
                    variable.top_level = false;
                    break;
                }
            }
            hops += usize::from(scopes[id].own_slots.is_some());
            next = scopes[id].parent;
        }
        variable
    }
}
